package gateway

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"postern/internal/fault"
)

// A quota is an agent's share of the gateway, or one pooled browser's part of
// that share. It outlasts reloads.
type quota struct {
	conns, requests gauge
	rate            *rate.Limiter
}

// A gauge counts things in use, up to a limit and within its parent's.
type gauge struct {
	used   atomic.Int64
	limit  int
	what   string
	parent *gauge
}

func (g *Gateway) agentQuota(agent string) *quota {
	n, perSecond := g.limits.AgentConnections, g.limits.RequestsPerSecond
	q, _ := g.quotas.LoadOrStore(agent, &quota{
		conns:    gauge{limit: n, what: "open connections for one agent"},
		requests: gauge{limit: n, what: "requests in flight for one agent"},
		rate:     rate.NewLimiter(rate.Limit(perSecond), perSecond),
	})
	return q.(*quota)
}

func (q *quota) browserPart(n int) *quota {
	return &quota{
		conns:    gauge{limit: n, what: "open connections for one browser", parent: &q.conns},
		requests: gauge{limit: n, what: "requests in flight for one browser", parent: &q.requests},
		rate:     q.rate,
	}
}

// startRequest takes a place in q.requests, if the rate allows one.
func (q *quota) startRequest() *fault.Error {
	if !q.rate.Allow() {
		return overLimit(q.rate.Burst(), "requests a second for one agent")
	}
	return q.requests.take()
}

func (g *gauge) take() *fault.Error {
	if g == nil {
		return nil
	}
	var refusal *fault.Error
	if g.used.Add(1) > int64(g.limit) {
		refusal = overLimit(g.limit, g.what)
	} else {
		refusal = g.parent.take()
	}
	if refusal != nil {
		g.used.Add(-1)
	}
	return refusal
}

func (g *gauge) release() {
	for ; g != nil; g = g.parent {
		g.used.Add(-1)
	}
}

func overLimit(limit int, what string) *fault.Error {
	return fault.New(fault.RateLimited, "the limit of %d %s is reached", limit, what).WithRetry(time.Second)
}
