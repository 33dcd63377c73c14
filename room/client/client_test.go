package client_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, endpoint string, secrets *redact.Secrets) *client.Client {
	t.Helper()
	c, err := client.New(endpoint, secrets)
	ok(t, err)
	t.Cleanup(c.Close)
	return c
}

func join(t *testing.T, c *client.Client) *client.Seat {
	t.Helper()
	seat, err := c.Join(t.Context(), room.JoinArgs{RoomID: "demo", Name: "Bot"})
	ok(t, err)
	return seat
}

func TestMessagesAndFilesReachAnotherAgent(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		ctx := t.Context()
		c := newClient(t, roomtest.Start(t, config).URL, nil)
		sender, reader := join(t, c), join(t, c)
		stream, err := reader.Open(ctx, reader.Cursor)
		ok(t, err)
		defer stream.Close()

		_, err = sender.SendText(ctx, room.TextArgs{Text: "hello", TargetParticipantIDs: []string{reader.Participant.ID}})
		ok(t, err)
		var events []room.Event
		for len(events) == 0 {
			frame, err := stream.Next(ctx)
			ok(t, err)
			events = frame.(*room.Batch).Events
		}
		if e := events[0]; e.Text != "hello" || !e.Addressed || e.Participant.ID != sender.Participant.ID {
			t.Errorf("event = %+v", e)
		}

		content := []byte("a\r\n\xfb\xff")
		for _, mimeType := range []string{"text/plain", "image/png"} {
			args := room.AttachmentArgs{FileName: "f", MimeType: mimeType, DataBase64: base64.StdEncoding.EncodeToString(content)}
			sent, err := sender.SendAttachment(ctx, args)
			ok(t, err)
			got, data, err := reader.ReadAttachment(ctx, sent.ID)
			if err != nil || got.MimeType != mimeType || !bytes.Equal(data, content) {
				t.Errorf("%s came back as %+v, %q, %v", mimeType, got, data, err)
			}
		}

		published, err := sender.PublishSurface(ctx, "image/png", content)
		ok(t, err)
		if _, data, err := reader.ReadSurface(ctx, sender.Participant.ID, published.SnapshotID); !bytes.Equal(data, content) {
			t.Errorf("the snapshot came back as %q, %v", data, err)
		}
		if tokens, err := sender.UpdateCapabilities(ctx, nil); err != nil || len(tokens) != 0 {
			t.Errorf("clearing the capabilities gave %q, %v", tokens, err)
		}
	})
}

func TestLapsedLeaseIsALostSeatOnEveryPath(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		ctx, s := t.Context(), roomtest.Start(t, config)
		seat := join(t, newClient(t, s.Endpoint, nil))
		s.Advance(seat.Lease() + time.Second)

		_, byTool := seat.SendText(ctx, room.TextArgs{Text: "late"})
		_, byStream := seat.Open(ctx, 0)
		byRoute := seat.PublishActivity(ctx, room.Activity{ScopeID: room.RoomScope})
		for _, err := range []error{byTool, byStream, byRoute} {
			if !client.SeatLost(err) || client.Transient(err) {
				t.Errorf("not just a lost seat: %v", err)
			}
		}
		ok(t, seat.Leave(ctx))

		s.Advance(time.Hour)
		if _, err := seat.Open(ctx, 0); !errors.Is(err, room.CodeRoomExpired) {
			t.Errorf("after the Room's end: %v", err)
		}
	})
}

// edge stands before a real server, as a proxy does, and can answer for it.
type edge struct {
	*httptest.Server

	mu     sync.Mutex
	answer http.HandlerFunc
}

func newEdge(t *testing.T) *edge {
	target, err := url.Parse(roomtest.Start(t, server.Config{}).URL)
	ok(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Origin", target.String())
	}}
	e := new(edge)
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "free4chat-agent/") || r.Header.Get("Origin") != e.URL {
			t.Errorf("%s has User-Agent %q and Origin %q", r.URL, r.UserAgent(), r.Header.Get("Origin"))
		}
		e.mu.Lock()
		answer := e.answer
		e.mu.Unlock()
		if answer == nil {
			answer = proxy.ServeHTTP
		}
		answer(w, r)
	}))
	t.Cleanup(e.Close)
	return e
}

func (e *edge) answerWith(answer http.HandlerFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answer = answer
}

func TestProxysRefusalIsNeverALostSeatAndARedirectIsNotFollowed(t *testing.T) {
	e := newEdge(t)
	seat := join(t, newClient(t, e.URL, nil))
	for status, transient := range map[int]bool{307: false, 401: false, 403: false, 429: true, 502: true} {
		e.answerWith(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("the redirect was followed")
			}
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "<html>no</html>", status)
		})
		_, byTool := seat.SendText(t.Context(), room.TextArgs{Text: "hi"})
		_, byStream := seat.Open(t.Context(), 0)
		for _, err := range []error{byTool, byStream} {
			if err == nil || client.SeatLost(err) || client.Transient(err) != transient {
				t.Errorf("HTTP %d: transient %v, lost %v: %v", status, client.Transient(err), client.SeatLost(err), err)
			}
		}
	}
}

func TestHandleIsInNoPrintedFormAndNoError(t *testing.T) {
	e, secrets := newEdge(t), redact.New()
	seat := join(t, newClient(t, e.URL, secrets))

	// The server quotes the credentials back in its refusals.
	credentials := make(chan string, 2)
	e.answerWith(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Params struct {
				Arguments struct{ ParticipantHandle string }
			}
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &call)
		credential := call.Params.Arguments.ParticipantHandle + r.Header.Get(room.HeaderToken)
		credentials <- credential
		http.Error(w, fmt.Sprintf(`{"error":"bad","message":"not %s"}`, credential), http.StatusBadRequest)
	})
	_, byTool := seat.SendText(t.Context(), room.TextArgs{Text: "hi"})
	byRoute := seat.PublishActivity(t.Context(), room.Activity{})

	encoded, err := json.Marshal(seat)
	ok(t, err)
	printed := fmt.Sprintf("%+v %#v %s %v %#v %v", *seat, *seat, encoded, byTool, byTool, byRoute)
	for range 2 {
		credential := <-credentials
		if credential == "" || strings.Contains(printed, credential) || secrets.String(credential) != redact.Mark {
			t.Errorf("%q is not kept secret in: %s", credential, printed)
		}
	}
}

func TestEndpointThatIsDownGetsOneLineWithTheNextStep(t *testing.T) {
	e := newEdge(t)
	e.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	err := newClient(t, e.URL, nil).Connect(t.Context())
	if !client.Transient(err) || !strings.Contains(err.Error(), e.URL) || !strings.HasSuffix(err.Error(), "the server is running") {
		t.Errorf("error = %v", err)
	}
}
