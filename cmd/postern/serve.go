package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"postern/internal/config"
	"postern/internal/server"
)

// heapFloor is allocated and never touched. With a heap of a few megabytes the
// collector would run many times a second under load, and GOGC would also
// multiply a large heap.
const heapFloor = 24 << 20

// listening is what serve says once it takes connections.
type listening struct {
	Proxy  string         `json:"proxy"`
	API    string         `json:"api"`
	Tokens *config.Tokens `json:"tokens,omitempty"` // those of --allow
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy, the browsers and the API",
		Long: `Run the proxy, the browsers and the API.

The config and the policy are loaded again on SIGHUP and when their files change.
SIGTERM lets what is under way finish, and a second signal does not wait.`,
		Example: "  postern serve --allow example.com\n  postern serve --config postern.hcl",
		Args:    cobra.NoArgs,
	}
	flags := addScopeFlags(cmd)
	proxy := cmd.Flags().String("listen-proxy", "", "the loopback `ADDRESS` of the proxy, in place of the config's")
	api := cmd.Flags().String("listen-api", "", "the loopback `ADDRESS` of the API, in place of the config's")
	asJSON := cmd.Flags().Bool("json", false, "print the addresses and the process's own log as JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var tokens *config.Tokens
		load := func() (*config.Config, error) {
			cfg, err := flags.loadScoped()
			if err != nil {
				return nil, err
			}
			if cfg.DecisionsToStdout {
				cfg.Audit.Copy = os.Stdout
			}
			if err := overrideListener(&cfg.Listen.Proxy, *proxy); err != nil {
				return nil, err
			}
			if err := overrideListener(&cfg.Listen.API, *api); err != nil {
				return nil, err
			}
			if generated, err := cfg.GenerateTokens(); err != nil {
				return nil, err
			} else if generated != nil && tokens == nil {
				tokens = generated
			}
			return cfg, nil
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		defer runtime.KeepAlive(make([]byte, heapFloor))
		hangup := make(chan os.Signal, 1)
		signal.Notify(hangup, syscall.SIGHUP)
		s, err := server.Start(cmd.Context(), cfg, newLogger(cmd.ErrOrStderr(), slog.LevelInfo, *asJSON))
		if err != nil {
			return err
		}
		reload := func() (*config.Config, error) { return withoutStatus(load()) }
		s.Watch(reload)

		out := cmd.OutOrStdout()
		if cfg.DecisionsToStdout {
			out = cmd.ErrOrStderr()
		}
		if at := (listening{s.ProxyURL(), s.APIURL(), tokens}); *asJSON {
			_ = printJSON(out, at) // it serves whether or not anyone reads this
		} else {
			at.print(out)
		}
		return serveUntilDone(cmd.Context(), s, hangup, reload)
	}
	return cmd
}

func serveUntilDone(ctx context.Context, s *server.Server, hangup <-chan os.Signal, load func() (*config.Config, error)) error {
	for {
		select {
		case <-hangup:
			_ = s.Reload("SIGHUP", load) // which reports its own failure
		case err := <-s.Failed():
			_ = s.Shutdown() // err says more
			return err
		case <-ctx.Done():
			return s.Shutdown()
		}
	}
}

func (l listening) print(w io.Writer) {
	fmt.Fprintf(w, "Proxy    %s\nAPI      %s\nMCP      %[2]s/mcp\nConsole  %[2]s/console/\n", l.Proxy, l.API)
	if l.Tokens != nil {
		fmt.Fprintf(w, "\nThe agent's token  %s\nThe admin's token  %s\n", l.Tokens.Agent, l.Tokens.Admin)
	}
}

// overrideListener takes only loopback, since the config has the say on where
// plain HTTP may be served.
func overrideListener(address *string, flag string) error {
	if flag == "" {
		return nil
	}
	if at, err := netip.ParseAddrPort(flag); err != nil || !at.Addr().IsLoopback() {
		return usageError(fmt.Errorf("%q is not a loopback address and a port, as in 127.0.0.1:9000; for others use the config's listen block", flag))
	}
	*address = flag
	return nil
}

// withoutStatus unwraps an error that is to be logged, and not exited with.
func withoutStatus(cfg *config.Config, err error) (*config.Config, error) {
	if exit, ok := errors.AsType[exitError](err); ok {
		err = exit.err
	}
	return cfg, err
}

func newLogger(w io.Writer, level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
