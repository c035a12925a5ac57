package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"postern/internal/api"
	"postern/internal/client"
	"postern/internal/fault"
	"postern/vault"
)

// The variables in which clients look for a proxy, for what to keep from it, and
// for certificates to trust.
var (
	proxyVariables  = []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "npm_config_proxy", "npm_config_https_proxy"}
	bypassVariables = []string{"no_proxy", "npm_config_noproxy", "no_grpc_proxy", "grpc_proxy", "auto_proxy"}
	caVariables     = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "REQUESTS_CA_BUNDLE",
		"PIP_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT",
	}
)

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- COMMAND [ARGUMENT…]",
		Short: "Run a command that sends its web traffic through Postern",
		Long: `Run a command with the proxy and CA settings that common clients read, and without
the variables that hold Postern's secrets. The exit status is the command's.

These are only settings. A command is confined only if the network gives it no other way out.`,
		Example: "  postern exec --allow example.com -- curl https://example.com",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	flags := addSessionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, func(c *client.Client) error {
			proxy, ca, err := proxyFor(cmd.Context(), c, flags.scope)
			if err != nil {
				return err
			}
			caFile, err := writeTemp(ca)
			if err != nil {
				return err
			}
			defer os.Remove(caFile)
			secrets := []string{tokenVariable}
			if flags.cfg != nil {
				secrets = append(secrets, vault.EnvNames(flags.cfg.Refs()...)...)
			}
			return runChild(cmd.Context(), args, proxyEnvironment(os.Environ(), secrets, proxy, caFile))
		})
	}
	return cmd
}

// proxyFor returns the proxy's URL, with the credentials of a scope, and its CA.
func proxyFor(ctx context.Context, c *client.Client, scope string) (*url.URL, string, error) {
	var (
		proxy  api.Proxy
		scopes api.Scopes
	)
	if err := c.Call(ctx, "GET", "/v1/scopes", nil, &scopes); err != nil {
		return nil, "", err
	}
	i := slices.IndexFunc(scopes.Scopes, func(s api.Scope) bool { return s.Name == scope || scope == "" })
	if i < 0 {
		return nil, "", fault.New(fault.Forbidden, "the agent has no scope %q", scope)
	}
	if err := c.Call(ctx, "GET", "/v1/proxy", nil, &proxy); err != nil {
		return nil, "", err
	}
	u, err := url.Parse(proxy.URL)
	if err != nil {
		return nil, "", err
	}
	u.User = url.UserPassword(scopes.Scopes[i].Name, c.Token)
	return u, proxy.CA, nil
}

func writeTemp(pem string) (path string, err error) {
	f, err := os.CreateTemp("", "postern-ca-*.pem")
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(pem)
	return f.Name(), errors.Join(err, f.Close())
}

func proxyEnvironment(env, secrets []string, proxy *url.URL, caFile string) []string {
	replaced := slices.Concat(proxyVariables, bypassVariables, caVariables)
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(secrets, name) || slices.ContainsFunc(replaced, func(other string) bool { return strings.EqualFold(name, other) })
	})
	for _, name := range proxyVariables {
		env = append(env, name+"="+proxy.String())
	}
	for _, name := range caVariables {
		env = append(env, name+"="+caFile)
	}
	return append(env, "NODE_USE_ENV_PROXY=1", "GIT_HTTP_PROXY_AUTHMETHOD=basic")
}

// runChild passes on a signal to end, and exits as a shell would.
func runChild(ctx context.Context, args, env []string) error {
	child := exec.CommandContext(ctx, args[0], args[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	if err := child.Run(); child.ProcessState == nil {
		return exitError{127, err}
	}
	switch status := child.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return exitError{status: 128 + int(status.Signal())}
	case status.ExitStatus() != 0:
		return exitError{status: status.ExitStatus()}
	}
	return nil
}
