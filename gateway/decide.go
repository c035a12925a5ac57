package gateway

import (
	"context"
	"net/http"

	"postern/internal/fault"
	"postern/rules"
	"postern/vault"
)

// A Decision is a result that is on record.
type Decision struct {
	ID string
	rules.Result
}

// Decide judges in by the present settings and records the result. A refusal
// comes back as a *fault.Error that names its record. Confirm and Hold are the
// caller's to honour.
func (g *Gateway) Decide(ctx context.Context, in *rules.Input) (Decision, error) {
	return g.decide(ctx, g.state.Load(), in, nil)
}

// Refuse records a refusal by the boundary, and returns it with the id of its
// record. It never returns nil.
func (g *Gateway) Refuse(in *rules.Input, refusal *fault.Error) error {
	return g.refuse(in, refusal, nil)
}

func (g *Gateway) decide(ctx context.Context, st *state, in *rules.Input, wire *vault.Wire) (Decision, error) {
	res := st.Engine.Decide(ctx, in)
	if !res.Allow && ctx.Err() != nil {
		return Decision{}, context.Cause(ctx) // a client that leaves is no failure of the policy
	}
	d, failure := g.record(st, in, res, wire)
	switch {
	case failure != nil:
		return Decision{}, failure
	case !d.Allow:
		return d, d.Err().WithDecision(d.ID)
	}
	return d, nil
}

func (g *Gateway) refuse(in *rules.Input, refusal *fault.Error, wire *vault.Wire) *fault.Error {
	d, failure := g.record(g.state.Load(), in, rules.Refusal(refusal), wire)
	if failure != nil {
		return failure
	}
	refusal = refusal.WithDecision(d.ID)
	refusal.Message, refusal.Hint = wire.Mask(refusal.Message), wire.Mask(refusal.Hint)
	return refusal
}

const (
	floodRecordsPerSecond = 20
	floodRecordsBurst     = 200
)

// refuseFlood is refuse for what a client can cause without limit, or without
// credentials. Recording all of that would fill the disk, and a full disk stops
// everyone, so past a rate it is only counted.
func (g *Gateway) refuseFlood(in *rules.Input, refusal *fault.Error) *fault.Error {
	if !g.noise.Allow() {
		g.stats.unrecorded.Add(1)
		return refusal
	}
	return g.refuse(in, refusal, nil)
}

func (g *Gateway) record(st *state, in *rules.Input, res rules.Result, wire *vault.Wire) (Decision, *fault.Error) {
	if wire != nil {
		in, res = maskInput(in, wire), maskResult(res, wire)
	}
	id, err := g.cfg.Log.Record(in, res, st.Engine.Revision())
	if err != nil {
		return Decision{}, fault.New(fault.AuditUnavailable, "the decision log cannot be written, so nothing may pass").WithCause(err)
	}
	return Decision{ID: id, Result: res}, nil
}

// maskInput returns a copy of in without what the session typed.
func maskInput(in *rules.Input, wire *vault.Wire) *rules.Input {
	masked := *in
	if in.Request != nil {
		req := *in.Request
		req.URL, req.Page = maskURL(req.URL, wire), wire.Mask(req.Page)
		req.Headers = make(http.Header, len(in.Request.Headers))
		for name, values := range in.Request.Headers {
			req.Headers[name] = maskAll(values, wire)
		}
		masked.Request = &req
	}
	if in.File != nil {
		file := *in.File
		file.Name, file.URL = wire.Mask(file.Name), wire.Mask(file.URL)
		masked.File = &file
	}
	return &masked
}

// maskURL leaves the host alone: a username is often the site's own name.
func maskURL(u rules.URL, wire *vault.Wire) rules.URL {
	uri := u.RequestURI()
	masked := wire.Mask(uri)
	if masked == uri {
		return u
	}
	if masked[0] != '/' {
		masked = "/" + masked
	}
	site := u.Scheme() + "://" + u.Authority()
	u, err := rules.ParseURL(site + masked)
	if err != nil { // masking made it too long
		u, _ = rules.ParseURL(site)
	}
	return u
}

func maskResult(res rules.Result, wire *vault.Wire) rules.Result {
	res.Reasons, res.Confirm = maskAll(res.Reasons, wire), maskAll(res.Confirm, wire)
	res.Hold, res.Warnings = maskAll(res.Hold, wire), maskAll(res.Warnings, wire)
	res.Hint = wire.Mask(res.Hint)
	return res
}

func maskAll(texts []string, wire *vault.Wire) []string {
	var masked []string
	for _, text := range texts {
		masked = append(masked, wire.Mask(text))
	}
	return masked
}
