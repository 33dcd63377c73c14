package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestHostsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		" PyPI.test. ": "pypi.test", "*.Example.test:8443": "*.example.test:8443", "127.0.0.1:5432": "localhost:5432", "[::1]:80": "localhost:80",
		"[::ffff:10.0.0.5]:22": "10.0.0.5:22", "fd00::1": "fd00::1",
		"": "", "*": "", "a.*.test": "", "localhost": "", "a.test:0": "", "a.test:http": "", "http://a.test": "", "a b.test": "", "127.1": "", "0x7f000001": "", "ü.test": "",
	} {
		if h, err := ParseHost(text); (err == nil) != (want != "") || err == nil && h.String() != want {
			t.Errorf("%q gave %q, %v; want %q", text, h, err, want)
		}
	}
}

// rig is a Server in front of a site of the test's. Every name resolves to the loopback.
type rig struct {
	t        *testing.T
	address  string
	port     int // the site's
	lookedUp atomic.Int32
}

func newRig(t *testing.T, configure func(c *Config, port int)) *rig {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "site ", r.RequestURI) }))
	t.Cleanup(site.Close)
	r := &rig{t: t, port: site.Listener.Addr().(*net.TCPAddr).Port}
	c := Config{
		Gate: NewGate(nil),
		Listen: func(address netip.AddrPort) (net.Listener, error) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err == nil && address.Port() == Port {
				r.address = l.Addr().String()
			}
			return l, err
		},
		DialInside: func(netip.AddrPort) (net.Conn, error) { return nil, errors.New("nothing listens") },
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			r.lookedUp.Add(1)
			return loopbacks()[:1], nil
		},
	}
	configure(&c, r.port)
	server := NewServer(c)
	t.Cleanup(server.Close)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	return r
}

// want asks for the site under a name, plainly and through a tunnel.
func (r *rig) want(name, want string) {
	r.t.Helper()
	const rest = " HTTP/1.1\r\nHost: any\r\nConnection: close\r\n\r\n"
	host := fmt.Sprint(name, ":", r.port)
	want = strings.ReplaceAll(want, "PORT", fmt.Sprint(r.port))
	for _, request := range []string{"GET http://" + host + "/a;b?c;d" + rest, "CONNECT " + host + " HTTP/1.1\r\n\r\nGET /a;b?c;d" + rest} {
		conn, err := net.Dial("tcp", r.address)
		if err != nil {
			r.t.Fatal(err)
		}
		_, _ = io.WriteString(conn, request)
		got, _ := io.ReadAll(conn)
		if conn.Close(); !strings.Contains(string(got), want) {
			r.t.Errorf("%q gave %q, want %q", request, got, want)
		}
	}
}

const reached = "site /a;b?c;d"

func TestOnlyAnAllowedHostIsLookedUp(t *testing.T) {
	r := newRig(t, func(c *Config, port int) {
		c.Allowed = []Host{{"*.corp.test", port, true}, {Name: "other-port.test", Private: true}}
		c.Refused = []Host{{Name: "telemetry.test", Port: port}}
		c.Gate = NewGate(func(_ context.Context, host string, _ int) bool {
			if strings.HasPrefix(host, "telemetry") || host == localhost || host == "127.0.0.2" {
				t.Errorf("someone was asked about %s", host)
			}
			return false
		})
	})
	for _, name := range []string{"corp.test", "evilcorp.test", "a.corp.test.evil.test", "other-port.test", "telemetry.test", "localhost", "127.0.0.2"} {
		r.want(name, "403 The sandbox refused "+name+":PORT. The operator can allow it with --allow-host "+name+":PORT")
	}
	r.want("*.corp.test", "400 Bad Request")
	if n := r.lookedUp.Load(); n > 0 {
		t.Errorf("%d names were looked up", n)
	}
	r.want("Model.Corp.test.", reached)
}

func TestANameWithAPrivateAddressNeedsThatAllowedToo(t *testing.T) {
	yes := func(context.Context, string, int) bool { return true }
	r := newRig(t, func(c *Config, port int) { c.Allowed, c.Gate = []Host{{Name: "flag.test", Port: port}}, NewGate(yes) })
	r.want("flag.test", "has a private address. The operator can allow that with --allow-host localhost:PORT")
	r.want("card.test", "has a private address")
	r = newRig(t, func(c *Config, port int) { c.Allowed, c.Gate = []Host{{Name: localhost, Port: port}}, NewGate(yes) })
	r.want("card.test", reached)
}

func TestTheOperatorsProxyIsUsed(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nupstream %s %s", r.URL.Hostname(), r.Header.Get("Proxy-Authorization"))
		if r.Method == http.MethodConnect {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
		}
	}))
	defer upstream.Close()
	r := newRig(t, func(c *Config, port int) {
		c.Allowed = []Host{{"*.test", port, true}}
		c.Upstream = []string{"all_proxy=http://ada:pw@" + upstream.Listener.Addr().String(), "NO_PROXY=direct.test"}
	})
	r.want("far.test", "upstream far.test Basic YWRhOnB3")
	r.want("direct.test", reached)
	r.want("far.invalid", "403")
}

func TestEachHostIsOneQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked, admitted atomic.Int32
		g := NewGate(func(ctx context.Context, host string, _ int) bool {
			asked.Add(1)
			select {
			case <-time.After(time.Second):
				return host == "yes.test"
			case <-ctx.Done():
				return false
			}
		})
		try := func(ctx context.Context, wantAsked, wantAdmitted int32, hosts ...Host) {
			t.Helper()
			var all sync.WaitGroup
			for _, h := range hosts {
				all.Go(func() {
					if g.admits(ctx, h) {
						admitted.Add(1)
					}
				})
			}
			all.Wait()
			if a, b := asked.Swap(0), admitted.Swap(0); a != wantAsked || b != wantAdmitted {
				t.Errorf("%v: %d questions and %d admitted, want %d and %d", hosts, a, b, wantAsked, wantAdmitted)
			}
		}
		yes, no := Host{Name: "yes.test", Port: 443}, Host{Name: "no.test", Port: 443}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		try(gone, 1, 0, yes)
		try(t.Context(), 2, 3, yes, yes, Host{Name: "yes.test", Port: 80}, no, no)
		try(t.Context(), 0, 1, yes, no)
		time.Sleep(2 * refusalLasts)
		try(t.Context(), 1, 1, yes, no)
		try(t.Context(), maxOpenQuestions, 0, Hosts("a b c d e f g h")...)
	})
}
