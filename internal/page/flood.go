package page

import (
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"

	"postern/internal/cdp"
)

// In bytes of the protocol's console events.
const (
	floodBurst = 4 << 20
	floodRate  = 128 << 10 // each second
	// floodLimit is how much more may come from a script that never yields, and so
	// never hears that its console is off.
	floodLimit = 64 << 20
	// Long lines pile up in the browser far faster than they arrive here, so toward
	// that limit each byte past longLine counts longWeight times.
	longLine, longWeight = 1 << 10, 32
)

// A flood measures a renderer's console. A page can log faster than the browser
// passes it on, and the backlog holds up every reply and fills the memory.
type flood struct {
	level          float64
	at             time.Time
	muted, stopped bool
}

// admit counts a console event, and reports whether to keep it. The caller holds
// the lock.
func (h *host) admit(size int) bool {
	f, now := &h.flood, time.Now()
	f.level, f.at = max(f.level-floodRate*now.Sub(f.at).Seconds(), 0)+float64(size), now
	if f.muted {
		f.level += longWeight * float64(max(size-longLine, 0))
	}
	switch {
	case !f.muted && f.level > floodBurst:
		f.muted = true
		cdp.Post(h.session, runtime.Disable, cdp.Empty{})
		cdp.Post(h.session, log.Disable, cdp.Empty{})
		h.tab.d.console.add("error", "The page floods its console, so Postern has stopped reading it until the next page.", "")
	case f.muted && f.level > floodLimit && !f.stopped:
		f.stopped = true
		cdp.Post(h.session, runtime.TerminateExecution, cdp.Empty{})
	}
	return !f.muted
}

// unmute gives a new document its console back. The caller holds the lock.
func (h *host) unmute() {
	if h.flood.muted {
		cdp.Post(h.session, runtime.Enable, cdp.Empty{})
		cdp.Post(h.session, log.Enable, cdp.Empty{})
	}
	h.flood = flood{}
}
