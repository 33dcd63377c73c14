package host_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server/roomtest"
)

const anyPort = "127.0.0.1:0"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, o host.Options, stderr io.Writer) (*host.Host, room.Keys) {
	t.Helper()
	h, err := host.Start(o, stderr)
	check(t, err)
	t.Cleanup(h.Close)
	keys, err := h.CreateRoom()
	check(t, err)
	return h, keys
}

func joinAgent(t *testing.T, origin string, keys room.Keys, name string) *client.Seat {
	t.Helper()
	c, err := client.New(origin, nil)
	check(t, err)
	t.Cleanup(c.Close)
	seat, err := c.Join(t.Context(), room.JoinArgs{RoomID: keys.RoomID, Name: name, InviteKey: keys.OwnerKey, Extensions: room.AllExtensions()})
	check(t, err)
	return seat
}

func card(title string) room.PermissionRequest {
	return room.PermissionRequest{RequestID: "card", ToolCall: room.ToolCall{Title: title}, Options: []room.Option{{OptionID: "y", Name: "Allow", Kind: room.AllowOnce}}}
}

func write(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o700))
	return path
}

// certificate returns the files of a certificate for 127.0.0.1, and a client
// that trusts it.
func certificate(t *testing.T) (certFile, keyFile string, trusting *http.Client) {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	return write(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
		write(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// wantSecureEntry enters a Room as a browser at origin would.
func wantSecureEntry(t *testing.T, browser *http.Client, origin string, keys room.Keys) {
	t.Helper()
	req, err := http.NewRequest(http.MethodPost, origin+room.APIPath(keys.RoomID)+"/humans", strings.NewReader(`{"name":"Ann","key":"`+keys.InviteKey+`"}`))
	check(t, err)
	req.Header.Set("Origin", origin)
	resp, err := browser.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if cookies := resp.Cookies(); len(cookies) != 1 || !cookies[0].Secure || !strings.HasPrefix(keys.RoomURL, origin+"/room?id=") {
		t.Errorf("%s, cookies %v, link %s", resp.Status, cookies, keys.RoomURL)
	}
}

func TestTLSLeavesThisMachinesAgentAWayIn(t *testing.T) {
	cert, key, browser := certificate(t)
	h, keys := start(t, host.Options{Listen: anyPort, TLSCert: cert, TLSKey: key}, t.Output())
	wantSecureEntry(t, browser, h.URL, keys)
	joinAgent(t, h.LocalURL, keys, "Bot")
}

func TestLinksThatTheCertificateDoesNotCoverAreWarnedOf(t *testing.T) {
	cert, key, _ := certificate(t)
	for _, c := range []struct {
		listen, public string
		warns          bool
	}{{anyPort, "", false}, {"localhost:0", "https://example.com", false}, {"localhost:0", "", true}} {
		var stderr bytes.Buffer
		start(t, host.Options{Listen: c.listen, PublicURL: c.public, TLSCert: cert, TLSKey: key}, &stderr)
		if strings.Contains(stderr.String(), "Add --public-url https://example.com:") != c.warns {
			t.Errorf("%+v: said %q", c, &stderr)
		}
	}
}

func TestBadOptionsNameTheNextStep(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	check(t, err)
	defer taken.Close()
	junk := write(t, "junk", []byte("short"))
	huge := write(t, "huge", nil)
	check(t, os.Truncate(huge, 8<<30)) // sparse
	for want, o := range map[string]host.Options{
		"pick another with --listen":                            {Listen: taken.Addr().String()},
		"--listen takes an address":                             {Listen: "127.0.0.1:99999"},
		"--lan cannot work":                                     {Listen: anyPort, LAN: true},
		"a scheme and a host with no path":                      {PublicURL: "https://example.com/rooms"},
		"both --tls-cert and --tls-key":                         {TLSCert: junk},
		"must be PEM files":                                     {TLSCert: junk, TLSKey: junk},
		"--tls-cert must be a PEM file: " + huge + " is larger": {TLSCert: huge, TLSKey: junk},
		"--tls-key must be a PEM file: " + huge + " is larger":  {TLSCert: junk, TLSKey: huge},
		"openssl rand":                                          {CreateKeyFile: junk},
		"name an executable program":                            {NotifyCommand: "no-such-program"},
	} {
		if _, err := host.Start(o, t.Output()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPlainHTTPBeyondThisMachineIsWarnedOf(t *testing.T) {
	for public, warns := range map[string]bool{"": false, "http://localhost:8080": false, "HTTPS://Rooms.example:443/": false, "http://rooms.example": true} {
		var stderr bytes.Buffer
		h, _ := start(t, host.Options{Listen: anyPort, PublicURL: public}, &stderr)
		if strings.Contains(stderr.String(), "plain HTTP") != warns || strings.HasSuffix(h.URL, ":443") {
			t.Errorf("%q: served %s, and said %q", public, h.URL, &stderr)
		}
	}
}

func TestTheCreationKeyIsReadAsEditorsSaveIt(t *testing.T) {
	const key = "0123456789abcdef"
	h, _ := start(t, host.Options{Listen: anyPort, CreateKeyFile: write(t, "key", []byte("\uFEFF"+key+" \r\n\r\n"))}, t.Output())
	for body, want := range map[string]int{`{}`: http.StatusForbidden, `{"key":"` + key + `"}`: http.StatusOK} {
		resp, err := http.Post(h.URL+room.PathRooms, "application/json", strings.NewReader(body))
		check(t, err)
		if resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("%s: %s", body, resp.Status)
		}
	}
}

func TestRoomTextReachesTheNotifyCommandOnlyAsData(t *testing.T) {
	t.Chdir(t.TempDir())
	const command = `cat > input; printf %s "$FREE4CHAT_NOTIFY_MESSAGE" > partial; mv partial message`
	h, keys := start(t, host.Options{Listen: anyPort, NotifyCommand: command}, t.Output())
	const title = "$(touch ran) `touch ran`\n; touch ran"
	_, err := joinAgent(t, h.LocalURL, keys, "@bot").RequestPermission(t.Context(), card(title))
	check(t, err)

	var message []byte
	testenv.Eventually(t, "the command to run", func() bool {
		message, err = os.ReadFile("message")
		return err == nil
	})
	if want := "Waiting: approval from @bot: " + strings.ReplaceAll(title, "\n", `\n`); string(message) != want {
		t.Errorf("message = %q", message)
	}
	data, err := os.ReadFile("input")
	check(t, err)
	var input struct{ Kind, Title, URL string }
	check(t, json.Unmarshal(data, &input))
	if _, err := os.Stat("ran"); err == nil || input.Title != title || input.URL != h.URL+"/room?id="+keys.RoomID {
		t.Errorf("ran: %v, input: %s", err == nil, data)
	}
}

func TestAOneUseLinkSeatsOneApprover(t *testing.T) {
	h, keys := start(t, host.Options{Listen: anyPort}, t.Output())
	link, err := h.Invite(keys, room.Terms{Role: room.Approver, OneUse: true})
	check(t, err)
	phone := roomtest.Join(t, link.URL, "Phone")
	if _, err := roomtest.TryJoin(t, link.URL, "Second"); err == nil || phone.Role != room.Approver {
		t.Errorf("first: %s, second: %v", phone.Role, err)
	}
}
