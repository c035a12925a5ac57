package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Each case is a file with ; for a line's end, and the one problem in it.
func TestEachMistakeIsOneProblemWithItsLine(t *testing.T) {
	hash := fmt.Sprintf(`token_sha256 = "%x"`, HashToken("t"))
	const scope = `scope "s" {;url_patterns = ["shop.test"];`
	const secret = `secret "x" {;origins = ["https://shop.test"];`
	for text, says := range map[string]string{
		scope + `alow_scripts = true;}`:     `3: unknown key "alow_scripts"; did you mean "allow_scripts"?`,
		scope + `downloads {;maxMB = 1;};}`: `4: unknown key "maxMB"; did you mean "max_mb"?`,
		`;;Listen {}`:                       `3: unknown block "Listen"; did you mean "listen"?`,
		`approvals {;zebra = 1;}`:           `2: unknown key "zebra"; expected one of timeout`,
		`pool {;keep_for = "1m";}`:          `2: unknown key "keep_for"; it belongs in scan or in decision_log`,
		`allow_scripts = true`:              `1: unknown key "allow_scripts"; it belongs in scope`,
		`scope "s" {;url_pattern = [];}`:    `2: unknown key "url_pattern"; did you mean "url_patterns"?`,
		`pool = {}`:                         `1: pool is a block`,
		`data_dir {}`:                       `1: data_dir is not a block`,
		`pool {};pool {}`:                   `2: there is already a pool block, on line 1`,
		`pool "p" {}`:                       `1: a pool block takes no name`,
		`user {}`:                           `1: this block needs one name`,
		`user "a" {};user "a" {}`:           `2: user "a" is already defined, on line 1`,
		`user "a:b" {}`:                     `1: user: "a:b" cannot be a name`,
		`pool {;max = 1;max = 2;}`:          `3: Attribute redefined`,
		`;pool {`:                           `2: Unclosed configuration block`,
		`data_dir = “x”`:                    `1: Invalid character`,
		"\xff\xfe#\x00":                     `1: the file is not UTF-8`,
		"# off\rpool { max = 1 }":           `1: a line ends in CR alone`,
		"#;# caf\xe9":                       `2: the file is not UTF-8`,
		`data_dir = "${HOME}/x"`:            `1: data_dir must be text in double quotes; variables`,
		`data_dir = "~/x"`:                  `1: data_dir: ~ is not expanded`,

		`pool { max = 0 }`:                        `1: max must be a whole number from 1`,
		`pool { max = 1.5 }`:                      `1: max must be a whole number`,
		`pool { max = 1e99999999 }`:               `1: max must be a whole number`,
		`pool { warm = 9 }`:                       `1: warm is 9, but max allows only 8`,
		`pool { visible = true }`:                 `1: a visible browser`,
		`pool { visible = "yes" }`:                `1: visible must be true or false`,
		`approvals { timeout = 60 }`:              `1: timeout must be text in double quotes`,
		`approvals { timeout = "60" }`:            `1: timeout: "60" is not a length of time`,
		`listen { api = "8081" }`:                 `1: api: "8081" is not a host and a port`,
		`listen { api = ":8081" }`:                `1: api: :8081 would take tokens from the network in the clear`,
		`listen { api = "127.0.0.1:8080" }`:       `1: the proxy and the API cannot both listen`,
		`listen { tls_key_file = "k" }`:           `1: listen.tls_cert_file is required`,
		`scan { clamd = "localhost:3310" }`:       `1: clamd: "localhost:3310" is neither`,
		`policy { dir = "missing" }`:              `1: dir: stat `,
		`upstream { hosts = { "a.test" = "b" } }`: `1: hosts: "b" is not an IP address`,
		`upstream { ca_file = "postern.hcl" }`:    `holds no PEM certificate`,

		`decision_log {;upload { url = "http://logs.test" };}`:         `2: url: it would carry the decision log in the clear`,
		`webhook {;url = "http://hooks.test";secret = "env:A";}`:       `2: url: it would carry private links in the clear`,
		`upstream {;exit "e" { url = "http://a:hunter2@exit.test" };}`: `2: url: it cannot hold credentials`,

		`scope "s" {}`: `1: scope.url_patterns is required`,
		`scope "s" { url_patterns = "shop.test" }`:            `1: url_patterns must be a list`,
		`scope "s" {;url_patterns = [;"a.test",;"*.com",;];}`: `4: url_patterns: `,
		scope + `private_networks = ["10.1.2.3/8"];}`:         `3: private_networks: "10.1.2.3/8" has bits set past its length`,
		scope + `private_networks = ["10.1.2.3"];}`:           `write "10.1.2.3/32"`,
		scope + `confirm_actions = ["sumbit"];}`:              `3: confirm_actions: unknown kind of action "sumbit"; did you mean "submit"?`,
		scope + `secrets = ["x"];}`:                           `3: secrets: unknown secret "x"; none is defined`,
		scope + `proxy_port = 8081;}`:                         `3: proxy_port: another listener`,
		scope + `exits {};}`:                                  `3: no exit in the upstream block fits`,

		secret + `password = "hunter2";}`:                               `3: password: `,
		secret + `password = "vault:kv/a#b";}`:                          `3: password: a vault: reference needs a vault block`,
		secret + `password = "env:A";submit_to = ["https://b.test/"];}`: `1: secret "x": submit_to "https://b.test/" is not a path on one of the origins`,
		`secret "x" { origins = ["https://shop.test/login"] }`:          `1: origins: an origin has no path`,
		`secret "x" { origins = ["https://*.shop.test"] }`:              `1: origins: it must be exact`,

		`user "u" { token_sha256 = "pst_hunter2" }`:                                   `1: token_sha256: it must be the 64 hex digits`,
		fmt.Sprintf(`user "u" { token_sha256 = "%x" }`, HashToken("")):                `1: token_sha256: this is the hash of an empty token`,
		`user "u" { roles = ["admin"] }`:                                              `1: user.token_sha256 is required`,
		`agent "a" {;` + hash + `;scopes = [];}`:                                      `3: scopes cannot be empty`,
		scope + `};agent "a" {;` + hash + `;scopes = ["S"];}`:                         `6: scopes: unknown scope "S"; did you mean "s"?`,
		scope + `};agent "a" {;` + hash + `;scopes = ["s"];};user "u" {` + hash + `}`: `5: token_sha256: user "u" has the same token`,
	} {
		_, err := Load(writeFile(t, filepath.Join(t.TempDir(), "postern.hcl"), strings.ReplaceAll(text, ";", "\n")))
		problems, _ := errors.AsType[Problems](err)
		if len(problems) != 1 || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200s\n got: %.500v\nwant: %s", text, err, says)
		}
	}
}

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Load(writeFile(t, "a.hcl", "scope \"s\" {}\npol {}\ndata_dir = 1\n"))
	want(t, err, `a.hcl:1: scope.url_patterns is required
a.hcl:2: unknown block "pol"; did you mean "pool"?
a.hcl:3: data_dir must be text in double quotes`)
}

// Whatever the file holds, there is a config, or problems that point into it.
func FuzzParse(f *testing.F) {
	f.Add(exampleText(f))
	f.Add(`upstream { hosts = { "a.test" = "::1", b = null } }`)
	f.Add("scope \"s\" {\nurl_patterns = [<<-E\n a.test\n E\n]\nexits { countries = [\"de\"] }\n}")
	f.Add("pool { max = [for x in [1]: x][0] }")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		d := &decoder{dir: dir}
		if c := d.parse("f", []byte(text)); c == nil && len(d.problems) == 0 {
			t.Fatal("neither a config nor a problem")
		}
		for _, p := range d.problems {
			if p.File != "f" || p.Line < 1 || p.Line > strings.Count(text, "\n")+1 || p.Message == "" {
				t.Errorf("%+v", p)
			}
		}
	})
}
