package proxy

import (
	"fmt"
	"net/url"
	"strings"

	"free4chat-agent/internal/env"
)

// The proxy's place on each sandbox's loopback. The port is above those that
// the kernel hands out.
const (
	IP   = "127.0.0.1"
	Port = 61080
)

// URL returns the proxy's address, inside.
func URL() *url.URL { return &url.URL{Scheme: "http", Host: fmt.Sprintf("%s:%d", IP, Port)} }

// Variables names the variables that choose a proxy.
func Variables() []string {
	return strings.Fields("HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy")
}

// Environ returns environ with what points programs at the proxy.
func Environ(environ []string) []string {
	for _, name := range Variables() {
		value := URL().String()
		if strings.EqualFold(name, "NO_PROXY") {
			value = "localhost,127.0.0.1,::1"
		}
		environ = append(environ, name+"="+value)
	}
	// JAVA_TOOL_OPTIONS would reach every JVM, but has each print a line.
	java := fmt.Sprintf("-Dhttp.proxyHost=%s -Dhttp.proxyPort=%d -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d", IP, Port)
	for _, name := range []string{"MAVEN_OPTS", "GRADLE_OPTS"} {
		environ = append(environ, name+"="+strings.TrimSpace(env.Get(environ, name)+" "+java))
	}
	return append(environ, "NODE_USE_ENV_PROXY=1", "YARN_HTTPS_PROXY="+URL().String())
}
