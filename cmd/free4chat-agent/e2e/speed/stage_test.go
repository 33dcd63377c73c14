package speed_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/acp"
	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// stage is a Room server, a daemon, an instant Harness and a person.
type stage struct {
	*rig.Machine
	b      *testing.B
	server *rig.Served
	ada    *roomtest.Human
	api    string
	agent  string
	cursor int64
}

func newStage(b *testing.B) *stage {
	s := &stage{Machine: rig.New(b), b: b}
	s.server = s.Serve("--no-rate-limits")
	keys := s.seat()
	s.ada = roomtest.Join(b, keys.OwnerURL, "Ada")
	s.api, s.agent = s.server.URL+room.APIPath(keys.RoomID), s.ada.WaitAgent().ID
	return s
}

// seat puts one more Agent in a Room of its own.
func (s *stage) seat() room.Keys {
	keys := roomtest.Create(s.b, s.server.URL)
	s.OK("room", "join", keys.OwnerURL, "--agent-command", acptest.Agent(s.b), "--agent-arg", "--sessions="+s.Home)
	return keys
}

// await follows the Room as a script does, until an event matches.
func (s *stage) await(match func(room.Event) bool) room.Event {
	for {
		req, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("%s/state?after=%d&wait=30", s.api, s.cursor), nil)
		req.Header.Set("Authorization", "Bearer "+s.ada.Token)
		resp, err := http.DefaultClient.Do(req)
		must(s.b, err)
		var state struct{ Events []room.Event }
		must(s.b, json.NewDecoder(resp.Body).Decode(&state))
		_, _ = io.Copy(io.Discard, resp.Body)
		if resp.Body.Close(); len(state.Events) == 0 {
			s.b.Fatal("nothing happened in the Room")
		}
		for _, e := range state.Events {
			if s.cursor = e.Sequence; match(e) {
				return e
			}
		}
	}
}

func isReply(e room.Event) bool { return e.Type == room.TypeText && e.Participant.Kind == room.Agent }

// hops times the least that each step of a turn can cost on this machine.
type hops struct {
	acpTurn, httpCall, commit func() time.Duration
}

func newHops(b *testing.B) hops {
	timed := func(step func() error) func() time.Duration {
		return func() time.Duration {
			began := time.Now()
			must(b, step())
			return time.Since(began)
		}
	}
	dir := b.TempDir()
	harness, err := acp.Start(b.Context(), acp.Config{Launcher: acp.Custom(acptest.Agent(b), "--sessions="+dir), Dir: dir, Environ: os.Environ()})
	must(b, err)
	b.Cleanup(harness.Close)
	session, err := harness.NewSession(b.Context(), dir)
	must(b, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	b.Cleanup(server.Close)
	db, err := bolt.Open(filepath.Join(dir, "floor.db"), 0o600, nil)
	must(b, err)
	b.Cleanup(func() { db.Close() })

	return hops{
		acpTurn: timed(func() error {
			_, err := session.Prompt(b.Context(), acp.Prompt{Text: "say ok"}, acp.Handler{})
			return err
		}),
		httpCall: timed(func() error {
			resp, err := http.Post(server.URL, "application/json", strings.NewReader(`{"text":"say ok"}`))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			_, err = io.Copy(io.Discard, resp.Body)
			return err
		}),
		commit: timed(func() error {
			return db.Update(func(tx *bolt.Tx) error {
				bucket, err := tx.CreateBucketIfNotExists([]byte("b"))
				if err != nil {
					return err
				}
				return bucket.Put([]byte("k"), []byte(time.Now().String()))
			})
		}),
	}
}

type samples []time.Duration

func (s samples) ms(quantile float64) float64 {
	slices.Sort(s)
	return s[int(quantile*float64(len(s)-1))].Seconds() * 1000
}

// report gives the median of a measure, that of its baseline, and their ratio.
func report(b *testing.B, name string, measured, baseline samples) {
	b.ReportMetric(measured.ms(0.5), name+"-ms")
	b.ReportMetric(baseline.ms(0.5), name+"-baseline-ms")
	b.ReportMetric(measured.ms(0.5)/baseline.ms(0.5), name+"-x")
}
