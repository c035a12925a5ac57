package gateway

import (
	"maps"
	"sync"
	"sync/atomic"

	"postern/internal/fault"
)

// Stats is a snapshot of a Gateway's counters.
type Stats struct {
	// Totals since New.
	Requests   uint64            // CONNECT aside
	Refusals   map[string]uint64 // by code, failures too
	Unrecorded uint64            // refusals in a flood that were only counted
	Held       uint64            // responses held for a scan
	BytesOut   uint64            // of request bodies and WebSockets, to origins
	BytesIn    uint64            // of response bodies and WebSockets, to clients

	// Open now.
	Connections, UpstreamConnections, InFlight int
}

type counters struct {
	requests, unrecorded, held, bytesOut, bytesIn atomic.Uint64

	mu       sync.Mutex
	refusals map[string]uint64
}

// maxRefusalCodes bounds the codes counted by name, since a team's policy can
// make up its own from a request. Any more count as policy_denied.
const maxRefusalCodes = 128

func (c *counters) refused(code fault.Code) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusals == nil {
		c.refusals = make(map[string]uint64)
	}
	if c.refusals[string(code)] == 0 && len(c.refusals) >= maxRefusalCodes {
		code = fault.PolicyDenied
	}
	c.refusals[string(code)]++
}

// Stats returns the counters as they stand.
func (g *Gateway) Stats() Stats {
	c := &g.stats
	c.mu.Lock()
	refusals := maps.Clone(c.refusals)
	c.mu.Unlock()
	return Stats{
		Requests:            c.requests.Load(),
		Refusals:            refusals,
		Unrecorded:          c.unrecorded.Load(),
		Held:                c.held.Load(),
		BytesOut:            c.bytesOut.Load(),
		BytesIn:             c.bytesIn.Load(),
		Connections:         g.conns.len(),
		UpstreamConnections: g.upstreams.len(),
		InFlight:            g.exchanges.len(),
	}
}
