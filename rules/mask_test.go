package rules

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestLogMask(t *testing.T) {
	const event = `{"input": {"user": "ops", "request": {"host": "a.test"}}, "result": {"allow": true}}`
	mask := func(rules string) files { return files{"mask.rego": "package system.log\n" + rules} }
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"pointer":   {mask(`mask contains "/input/user" if input.input.request.host == "a.test"`), `[{"op":"remove","path":"/input/user"}]`},
		"no match":  {mask(`mask contains "/input/user" if not input.result.allow`), `null`},
		"undefined": {mask(`mask := ["/input"] if input.nothing`), `null`},
		"upsert": {
			mask(`mask contains {"op": "upsert", "path": "/input/user", "value": {"n": count(input.input.user)}}`),
			`[{"op":"upsert","path":"/input/user","value":{"n":3}}]`,
		},
		"data": {files{"system/log/data.json": `{"mask": ["/result/hint", "/nd_builtin_cache"]}`}, `[{"op":"remove","path":"/result/hint"}]`},
		"helpers": {files{
			"mask.rego":  "package system.log\nmask contains \"/input/user\" if { data.event.named; data.lib.is(1) }",
			"event.rego": "package event\nnamed if input.input.user != \"\"",
			"lib.rego":   "package lib\nis(1)",
			"team.rego":  "package postern\nwarn contains \"x\" if data.lib.is(1)",
		}, `[{"op":"remove","path":"/input/user"}]`},
		"other root":  {mask(`mask contains "/decision_id"`), "error"},
		"longer root": {mask(`mask contains "/inputs"`), "error"},
		"other op":    {mask(`mask contains {"op": "move", "path": "/input"}`), "error"},
		"not a set":   {mask(`mask := "/input"`), "error"},
		"failing":     {mask(`mask contains "/input" if to_number(input.input.user)`), "error"},
	} {
		e := newEngine(t, c.files)
		ops, err := e.LogMask(t.Context(), []byte(event))
		got, _ := json.Marshal(ops)
		if err != nil {
			got = []byte("error")
		}
		if !e.HasLogMask() || string(got) != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
	if newEngine(t, team(`warn contains "x"`)).HasLogMask() {
		t.Error("a policy with no mask has one")
	}
}

func TestAMaskDoesNotSpareThePolicyItsSchema(t *testing.T) {
	f := team(`deny contains "x" if input.usr`)
	f["mask.rego"] = "package system.log\nmask contains \"/input/user\" if data.postern.deny"
	if _, err := NewEngine(t.Context(), Config{PolicyDir: f.write(t)}); err == nil || !strings.Contains(err.Error(), "input.usr") {
		t.Errorf("got %v", err)
	}
}
