package session

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"postern/internal/fault"
	"postern/rules"
)

const (
	closeName = "close"
	tabsName  = "tabs"
	blankPage = "about:blank"
)

type noArgs struct{}

func moveActions() []*Action {
	move := func(name, description string) Action {
		return Action{Name: name, Description: description, Effect: Moves, timeout: loadTimeout, leaves: true}
	}
	return []*Action{
		define(move("navigate", "Open a URL in the current tab."), planNavigate),
		define(move("navigate_back", "Go back to the previous page."), func(_ context.Context, c *call, _ noArgs) (plan, error) {
			c.loadsPage = true
			return plan{what: "go back", do: c.page.Back}, nil
		}),
		define(move("navigate_forward", "Go forward to the next page."), func(_ context.Context, c *call, _ noArgs) (plan, error) {
			c.loadsPage = true
			return plan{what: "go forward", do: c.page.Forward}, nil
		}),
		define(move("reload", "Load the current page again."), planReload),
		define(move(tabsName, "List, open, select or close tabs. Popups are tabs too."), planTabs),
		define[noArgs](move(closeName, "Close the browser and end the session."), nil),
	}
}

type navigateArgs struct {
	URL string `json:"url" jsonschema:"An http or https URL, or about:blank."`
}

func planNavigate(ctx context.Context, c *call, args navigateArgs) (plan, error) {
	url, err := c.destination(ctx, args.URL)
	c.loadsPage = true
	return plan{what: "open a page", url: url, do: func(ctx context.Context) error { return c.page.Navigate(ctx, url) }}, err
}

// visit opens a page for a caller that has the turn, and leaves what happened
// for the next reply.
func (s *Session) visit(ctx context.Context, url string) error {
	_, err := s.nested(ctx, "navigate", navigateArgs{url}, true)
	return err
}

// scheme matches the start of a URL, but not that of "localhost:3000".
var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*):(?:[^0-9]|[0-9]+[^0-9/?#]|$)`)

// destination returns the URL to give the browser for one that the agent wrote.
// One outside the patterns is refused here, so that the tab keeps its page.
func (c *call) destination(ctx context.Context, raw string) (string, error) {
	raw = strings.TrimSpace(raw)
	if raw == blankPage {
		return raw, nil
	}
	if m := scheme.FindStringSubmatch(raw); m == nil {
		raw = guessScheme(raw) + raw
	} else if name := strings.ToLower(m[1]); name != "http" && name != "https" {
		refusal := fault.New(fault.URLNotAllowed, "a %.40s: URL cannot be opened", name).WithHint("only http, https and about:blank can")
		return "", c.m.Gateway.Refuse(c.actionInput(clip(raw, maxName)), refusal)
	}
	u, err := rules.ParseURL(raw)
	if err != nil {
		return "", err
	}
	if scope, ok := c.m.Config().Scope(c.scope.Name); ok && !scope.URLPatterns.Match(u) {
		in := c.input(rules.StageRequest)
		in.Request = &rules.Request{Method: http.MethodGet, URL: u, ResourceType: "document", Verified: true}
		if _, err := c.m.Gateway.Decide(ctx, in); err != nil {
			return "", err
		}
	}
	if _, fragment, ok := strings.Cut(raw, "#"); ok {
		// Whether #:~:text=ab finds its text would spell out a secret on the page.
		fragment, _, _ = strings.Cut(strings.Join(strings.FieldsFunc(fragment, droppedFromURL), ""), ":~:")
		return u.String() + "#" + fragment, nil
	}
	return u.String(), nil
}

func droppedFromURL(r rune) bool { return r == '\t' || r == '\r' || r == '\n' }

// guessScheme does for a bare host what an address bar would.
func guessScheme(bare string) string {
	if u, err := rules.ParseURL("http://" + bare); err == nil && (u.Host() == "localhost" || net.ParseIP(u.Host()).IsLoopback()) {
		return "http://"
	}
	return "https://"
}

func planReload(ctx context.Context, c *call, _ noArgs) (plan, error) {
	c.loadsPage = true
	p := plan{what: "load the page again", do: c.page.Reload}
	state, err := c.page.State(ctx)
	if c.cameOfForm(state.URL) {
		p.what, p.kinds = "send a form again", []string{rules.KindSubmit}
	}
	return p, err
}

type tabsArgs struct {
	Action tabVerb `json:"action"`
	Index  *int    `json:"index,omitempty" jsonschema:"The tab to select or close, from 0. close defaults to the current one."`
	URL    string  `json:"url,omitempty" jsonschema:"The page to open in a new tab."`
}

func planTabs(ctx context.Context, c *call, args tabsArgs) (plan, error) {
	p := plan{what: fmt.Sprintf("%s tabs", args.Action), do: func(context.Context) error { return nil }}
	var err error
	switch args.Action {
	case "new":
		if p.do = c.page.NewTab; args.URL == "" {
			break
		}
		p.url, err = c.destination(ctx, args.URL)
		c.loadsPage = true
		p.do = func(ctx context.Context) error {
			if err := c.page.NewTab(ctx); err != nil {
				return err
			}
			return c.page.Navigate(ctx, p.url)
		}
	case "select":
		if args.Index == nil {
			return p, invalid("selecting a tab needs its index")
		}
		p.do = func(ctx context.Context) error { return c.page.SelectTab(ctx, *args.Index) }
	case "close":
		p.do = func(ctx context.Context) error { return c.closeTab(ctx, args.Index) }
	}
	return p, err
}

func (c *call) closeTab(ctx context.Context, index *int) error {
	if index != nil {
		return c.page.CloseTab(ctx, *index)
	}
	state, err := c.page.State(ctx)
	for _, tab := range state.Tabs {
		if tab.Current {
			return c.page.CloseTab(ctx, tab.Index)
		}
	}
	return err
}
