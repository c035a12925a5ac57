package main

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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

const (
	// On Linux, Chrome and full Chromium add this variable to their command line.
	// The headless shell does not, and none of them has a variable for a CA.
	chromeVariable = "CHROME_EXTRA_FLAGS"
	// proxyLoopback undoes Chrome's own exception for loopback. To other clients
	// it is a name that matches nothing.
	proxyLoopback = "<-loopback>"
)

var headlessShell = regexp.MustCompile(`^(chrom(e|ium)-headless-shell|headless_shell)$`)

// clientSettings are what a command is told so that it goes through Postern.
type clientSettings struct {
	proxy       *url.URL
	caFile, pin string
}

// chromeFlags have no spaces, so that a script can split the variable.
func (s clientSettings) chromeFlags() []string {
	return []string{
		"--proxy-server=http://" + s.proxy.Host,
		"--proxy-bypass-list=" + proxyLoopback,
		"--ignore-certificate-errors-spki-list=" + s.pin,
		"--disable-quic",
		"--force-webrtc-ip-handling-policy=disable_non_proxied_udp", // the headless shell reads this one
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",       // and full Chromium this
	}
}

// arguments gives the headless shell the flags that it takes in no other way.
func (s clientSettings) arguments(args []string) []string {
	if !headlessShell.MatchString(filepath.Base(args[0])) {
		return args
	}
	return slices.Concat(args[:1], s.chromeFlags(), args[1:])
}

// environment returns env with the settings, and without the variables in secrets.
func (s clientSettings) environment(env, secrets []string) []string {
	replaced := slices.Concat(proxyVariables, bypassVariables, caVariables)
	var chromeFlags []string
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if name == chromeVariable {
			chromeFlags = []string{value}
			return true
		}
		return slices.Contains(secrets, name) || slices.ContainsFunc(replaced, func(other string) bool { return strings.EqualFold(name, other) })
	})
	for _, name := range proxyVariables {
		env = append(env, name+"="+s.proxy.String())
	}
	for _, name := range caVariables {
		env = append(env, name+"="+s.caFile)
	}
	return append(env,
		"no_proxy="+proxyLoopback,
		chromeVariable+"="+strings.Join(append(chromeFlags, s.chromeFlags()...), " "),
		"NODE_USE_ENV_PROXY=1",
		"GIT_HTTP_PROXY_AUTHMETHOD=basic",
	)
}
