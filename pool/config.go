// Package pool runs Chromium processes, one for each session, started ahead of
// time and never reused. Each lives in a jail whose only ways out are a
// DevTools pipe and one listener, both of which the pool hands to its caller.
// It knows no policy.
//
// A program that uses the pool must call [Shim] first thing in main.
package pool

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// Confinement is what keeps a browser's traffic on its listener.
type Confinement string

const (
	// Jail has the kernel enforce it, with namespaces. It needs Linux and
	// bubblewrap.
	Jail Confinement = "jail"
	// Flags trusts Chromium to obey its command line. The browser can read
	// what its user can, and any local process can reach its listener. As root
	// or without namespaces, Chromium's own sandbox is off too.
	Flags Confinement = "flags"
)

// What the zero values in a [Config] stand for.
const (
	DefaultMax          = 8
	DefaultQueue        = 32
	DefaultQueueTimeout = 10 * time.Second
	DefaultMemoryLimit  = 1536 << 20
	DefaultFileSpace    = 512 << 20
)

// Config describes a pool. Its zero value is a jailed pool with no warm browser.
type Config struct {
	// Browser is the path or name of the program. Empty means the first that
	// is found of the headless shell, Chromium and Chrome.
	Browser string
	// Confinement is Jail when empty. The pool never falls back to Flags.
	Confinement Confinement
	// LeafPin is the base64 SHA-256 of a public key (SPKI). The browser accepts
	// every certificate over that key, so it must be one that only the server
	// behind the listener holds.
	LeafPin string
	// Private names files and folders that stay out of the jail even when they
	// lie among the libraries, the fonts or the browser's own files.
	Private []string

	// Visible shows the browser's window. It needs Flags.
	Visible bool
	// Profile is a folder in which cookies and storage outlast a session. It
	// needs Flags. With Visible or Profile, Max is 1 and Warm is 0.
	Profile string

	Warm         int           // browsers kept ready
	Max          int           // browsers at once, warm ones included
	Queue        int           // callers that may wait for a slot
	QueueTimeout time.Duration // how long each may wait

	// MemoryLimit is the bytes of memory and files past which a browser is ended.
	MemoryLimit int64
	// FileSpace is the bytes that a browser's downloads may take up until they
	// are taken out, and again its uploads.
	FileSpace int64

	Logger *slog.Logger
}

// complete checks c and fills in its defaults.
func (c Config) complete() (Config, error) {
	c.Confinement = cmp.Or(c.Confinement, Jail)
	if c.Confinement != Jail && c.Confinement != Flags {
		return c, fmt.Errorf("confinement %q is neither %q nor %q", c.Confinement, Jail, Flags)
	}
	if c.Warm < 0 || c.Max < 0 || c.Queue < 0 || c.QueueTimeout < 0 || c.MemoryLimit < 0 || c.FileSpace < 0 {
		return c, errors.New("a limit of the pool is negative")
	}
	if pin, err := base64.StdEncoding.DecodeString(c.LeafPin); c.LeafPin != "" && (err != nil || len(pin) != 32) {
		return c, errors.New("the leaf pin is not a SHA-256 hash in base64")
	}
	if c.Visible || c.Profile != "" {
		if c.Confinement != Flags {
			return c, errors.New(`a visible browser or a lasting profile has no jail, so it needs confinement = "flags"`)
		}
		c.Warm, c.Max = 0, 1
	}
	c.Max = cmp.Or(c.Max, DefaultMax)
	c.Warm = min(c.Warm, c.Max)
	c.Queue = cmp.Or(c.Queue, DefaultQueue)
	c.QueueTimeout = cmp.Or(c.QueueTimeout, DefaultQueueTimeout)
	c.MemoryLimit = cmp.Or(c.MemoryLimit, DefaultMemoryLimit)
	c.FileSpace = cmp.Or(c.FileSpace, DefaultFileSpace)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}
