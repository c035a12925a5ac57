package page

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"postern/internal/cdp"
	"postern/internal/fault"
)

//go:embed script/*.js
var scriptFiles embed.FS

// script defines the global postern, which is dispatch in script/main.js.
var script = sync.OnceValue(func() string {
	var b strings.Builder
	b.WriteString("globalThis.postern = (() => {'use strict';\n")
	names, _ := fs.Glob(scriptFiles, "script/*.js") // the pattern is well formed
	for _, name := range names {
		source, _ := scriptFiles.ReadFile(name) // and the files are embedded
		b.Write(source)
	}
	b.WriteString("return dispatch})(); 0")
	return b.String()
})

// A world is the driver's script in one document.
type world struct {
	frame    *frame
	host     *host
	document int
	origin   string // as frame's
	id       runtime.ExecutionContextID
	// A process counts ids from 1, so a call by id that crosses a navigation could
	// run in another site's page. A call by uniqueID fails.
	uniqueID string

	prefix string          // of its refs, once it has some and is not the top
	owners map[frameID]int // the handle of the element around each child frame
}

func (h *host) contextCreated(e *runtime.EventExecutionContextCreated) {
	c := e.Context
	if c == nil || c.Name == "" {
		return
	}
	var about struct {
		FrameID frameID `json:"frameId"`
	}
	if cdp.Unmarshal(c.AuxData, &about) != nil {
		return
	}
	if f := h.tab.frames[about.FrameID]; f != nil && f.host == h && c.Name == f.worldName() {
		f.world = &world{frame: f, host: h, document: f.document, origin: f.origin, id: c.ID, uniqueID: c.UniqueID, owners: map[frameID]int{}}
		cdp.Post(h.session, runtime.Evaluate, runtime.EvaluateParams{Expression: script(), UniqueContextID: c.UniqueID, Silent: new(true)})
	}
}

// top returns the world of the tab's top document.
func (t *tab) top(ctx context.Context) (*world, error) { return t.main.enter(ctx) }

// enter returns the world of f's present document, and makes it if need be.
func (f *frame) enter(ctx context.Context) (*world, error) {
	d := f.tab.d
	d.mu.Lock()
	w, h, name := f.world, f.host, f.worldName()
	d.mu.Unlock()
	if w != nil {
		return w, nil
	}
	// The event that announces the world comes before this reply.
	if _, err := ask(ctx, h, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: f.id, WorldName: name}); err != nil {
		return nil, err
	}
	if w = locked(d, func() *world { return f.world }); w == nil {
		return nil, errGone
	}
	return w, nil
}

// A call is a method of the script that has been sent to a world.
type call struct {
	world *world
	reply *cdp.Reply[runtime.CallFunctionOnResult]
	err   error
}

// send calls a method without waiting. An argument is an object of this world,
// or a value to pass as JSON.
func (w *world) send(ctx context.Context, method string, args ...any) call {
	params := runtime.CallFunctionOnParams{
		FunctionDeclaration: "(...args) => postern(...args)", UniqueContextID: w.uniqueID, AwaitPromise: new(true), Silent: new(true),
	}
	for _, arg := range append([]any{method}, args...) {
		if id, ok := arg.(runtime.RemoteObjectID); ok {
			params.Arguments = append(params.Arguments, &runtime.CallArgument{ObjectID: id})
			continue
		}
		value, err := cdp.Marshal(arg)
		if err != nil {
			return call{err: err}
		}
		params.Arguments = append(params.Arguments, &runtime.CallArgument{Value: value})
	}
	if err := ctx.Err(); err != nil {
		return call{err: err}
	}
	if locked(w.host.tab.d, func() bool { return w.frame.world != w }) {
		return call{err: errGone}
	}
	return call{world: w, reply: cdp.Send(w.host.session, runtime.CallFunctionOn, params)}
}

// wait decodes the method's value into result, which may be nil. A node goes
// into a *runtime.RemoteObjectID, which the caller must release.
func (c call) wait(ctx context.Context, obstacle func() error, result any) error {
	if c.err != nil {
		return c.err
	}
	answer, err := await(ctx, c.world.host, c.reply, obstacle)
	switch {
	case err != nil:
		return err
	case answer.ExceptionDetails != nil || answer.Result == nil:
		return fmt.Errorf("the driver's script failed: %s", describeException(answer.ExceptionDetails))
	}
	if id, ok := result.(*runtime.RemoteObjectID); ok && answer.Result.ObjectID != "" {
		*id = answer.Result.ObjectID
		return nil
	}
	return c.world.host.tab.d.decode(answer.Result.Value, result)
}

// decode reads what dispatch returned.
func (d *Driver) decode(quoted jsonv2.Value, result any) error {
	var text string
	if err := cdp.Unmarshal(quoted, &text); err != nil {
		return err
	}
	outcome := struct {
		Value   any `json:"value"`
		Refusal *struct {
			Code    fault.Code `json:"code"`
			Message string     `json:"message"`
			Passing bool       `json:"passing"`
		} `json:"refusal"`
	}{Value: result}
	if err := cdp.Unmarshal([]byte(text), &outcome); err != nil || outcome.Refusal == nil {
		return err
	}
	r := outcome.Refusal
	refusal := fault.New(r.Code, "%s", d.secrets().mend(r.Message))
	switch {
	case r.Passing:
		return passing{refusal}
	case r.Code == fault.StaleRef:
		return refusal.WithHint(hintSnapshot)
	}
	return refusal
}

// get calls a method of the script and returns its value.
func get[T any](ctx context.Context, w *world, method string, args ...any) (result T, err error) {
	if err := w.host.ready(ctx); err != nil {
		return result, err
	}
	err = w.send(ctx, method, args...).wait(ctx, w.host.obstacle, &result)
	return result, err
}

// do calls a method of the script for its effect.
func (w *world) do(ctx context.Context, method string, args ...any) error {
	_, err := get[jsonv2.Value](ctx, w, method, args...)
	return err
}

func (w *world) release(id runtime.RemoteObjectID) {
	cdp.Post(w.host.session, runtime.ReleaseObject, runtime.ReleaseObjectParams{ObjectID: id})
}
