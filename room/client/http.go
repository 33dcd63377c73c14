package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"free4chat-agent/internal/version"
)

const product = "free4chat-agent"

func newHTTPClient(origin string) *http.Client {
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 4,
	}
	return &http.Client{Transport: roomTransport{base, origin}}
}

// DialWith has dial make the client's connections, with no proxy, as a
// simulated network needs. Call it before any other method.
func (c *Client) DialWith(dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	base := c.http.Transport.(roomTransport).Transport
	base.DialContext, base.Proxy = dial, nil
}

// roomTransport adds the headers that every request needs, and turns each
// refusal into an *Error before mcp-go or the WebSocket library can flatten it
// into text. A redirect is a refusal too: following it would carry the
// participant's token to another address.
type roomTransport struct {
	*http.Transport
	origin string
}

func (t roomTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	// The hosted service's edge refuses Go's default User-Agent.
	req.Header.Set("User-Agent", product+"/"+version.Number)
	req.Header.Set("Origin", t.origin)
	resp, err := t.Transport.RoundTrip(req)
	if err != nil || resp.StatusCode < http.StatusMultipleChoices {
		return resp, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // the status alone will do
	return nil, httpRefusal(resp.StatusCode, body)
}
