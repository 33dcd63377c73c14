package host_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// proxy runs nginx with the location block of the manual.
func proxy(t *testing.T, address, tls, upstream string) {
	t.Helper()
	nginx := testenv.Program(t, "nginx", "apt-get install nginx")
	manual, err := os.ReadFile("../../../docs/hosting.md")
	check(t, err)
	_, block, _ := strings.Cut(string(manual), "```nginx\n")
	block, _, _ = strings.Cut(block, "```")

	dir := t.TempDir()
	var temps strings.Builder
	for _, name := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&temps, "%s_temp_path %s;\n", name, dir)
	}
	config := fmt.Sprintf("daemon off; master_process off; pid %s/pid; events {}\nhttp { access_log off; %s server { listen %s %s; %s } }",
		dir, &temps, address, tls, strings.ReplaceAll(block, "http://127.0.0.1:4747", upstream))
	path := filepath.Join(dir, "nginx.conf")
	check(t, os.WriteFile(path, []byte(config), 0o600))

	tree, err := proc.Start(proc.Spec{Argv: []string{nginx, "-p", dir, "-e", "stderr", "-c", path}, Stderr: t.Output(), Grace: time.Second})
	check(t, err)
	t.Cleanup(tree.End)
	testenv.Eventually(t, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func TestAReviewWorksThroughNginx(t *testing.T) {
	address := freeAddress(t)
	h, keys := start(t, host.Options{Listen: anyPort, PublicURL: "http://" + address}, t.Output())
	proxy(t, address, "", h.LocalURL)

	olga, seat := roomtest.Join(t, keys.OwnerURL, "Olga"), joinAgent(t, h.URL, keys, "Bot")
	stream, err := seat.Open(t.Context(), seat.Cursor)
	check(t, err)
	defer stream.Close()
	request := card("Edit a.go")
	diff := strings.Repeat("+\t<\n", 200_000) // more than nginx takes by default, once it is JSON
	request.Review = &room.Review{Files: []room.FileChange{{Path: "a.go", Diff: diff}}}
	_, err = seat.RequestPermission(t.Context(), request)
	check(t, err)

	approval := olga.WaitApproval()
	if approval.Diff != diff {
		t.Errorf("the card shows %d bytes of %d", len(approval.Diff), len(diff))
	}
	olga.Decide(approval, room.AllowOnce)
	for {
		frame, err := stream.Next(t.Context())
		check(t, err)
		if batch, ok := frame.(*room.Batch); ok && len(batch.Events) > 0 {
			if got := batch.Events[0].Permission.SelectedOptionID; got != "y" {
				t.Errorf("the Agent heard %q", got)
			}
			return
		}
	}
}

func TestNginxCanEndTheTLS(t *testing.T) {
	address := freeAddress(t)
	cert, key, browser := certificate(t)
	h, keys := start(t, host.Options{Listen: anyPort, PublicURL: "https://" + address}, t.Output())
	proxy(t, address, fmt.Sprintf("ssl; ssl_certificate %s; ssl_certificate_key %s", cert, key), h.LocalURL)
	wantSecureEntry(t, browser, h.URL, keys)
}
