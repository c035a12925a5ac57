package pool

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	// exitGrace is how long a process that should be ending is given to do so.
	exitGrace = 5 * time.Second
	// niceness puts browsers behind the gateway, at about a third of its share.
	niceness = 5
	// maxOutput is how much of a browser's standard error is kept.
	maxOutput = 2 << 10
)

// A process is a child of ours and, through it, its descendants.
type process struct {
	*os.Process
	exited chan struct{}
	state  *os.ProcessState // set before exited is closed
}

// spawn starts cmd and reaps it when it ends.
func spawn(cmd *exec.Cmd) (*process, error) {
	cmd.WaitDelay = exitGrace // Wait also waits for descendants, which share its standard error
	p := &process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked
		// ends, so that thread is kept for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		pinPriority()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state says it all
			p.state = cmd.ProcessState
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	return p, nil
}

func (p *process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(d):
		return false
	}
}

// A tail keeps the last maxOutput bytes written to it.
type tail struct {
	mu  sync.Mutex
	buf []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, p[max(0, len(p)-maxOutput):]...)
	t.buf = t.buf[max(0, len(t.buf)-maxOutput):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.buf))
}
