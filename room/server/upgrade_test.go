package server_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/store"
)

// The file is what "up --demo --data" of commit fb89c65 wrote, and seen.json
// what its API showed at that moment.
func TestAFileOfFormat1OpensWhole(t *testing.T) {
	var seen struct {
		OwnerKey string
		State    room.State
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/format-1/seen.json"))(t), &seen))
	packed := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/format-1/rooms.db.gz"))(t))))(t)
	path := filepath.Join(t.TempDir(), "rooms.db")
	check(t, os.WriteFile(path, must(io.ReadAll(packed))(t), 0o600))

	for _, start := range []string{"the first start", "after it was written to"} {
		t.Run(start, func(t *testing.T) {
			s, data := roomtest.Start(t, server.Config{}), must(store.Open(path))(t)
			defer data.Close()
			defer s.Close()
			s.Advance(time.Until(time.UnixMilli(seen.State.Now)))
			check(t, s.Keep(data))
			owner := roomtest.Join(t, room.Link{Origin: s.URL, RoomID: seen.State.RoomID, Key: seen.OwnerKey}.String(), "Olga")
			got, want := owner.State(), seen.State

			ofTheReader := cmpopts.IgnoreFields(room.Event{}, "Addressed", "ClientKey")
			newOrLive := cmpopts.IgnoreFields(room.Task{}, "Result", "Cause", "HolderConnected", "TurnSequence", "Phase")
			if diff := cmp.Diff([]any{want.Events, want.Tasks, want.Approvals, want.GeneratedApps},
				[]any{got.Events[:len(want.Events)], got.Tasks, got.Approvals, got.GeneratedApps}, ofTheReader, newOrLive); diff != "" {
				t.Errorf("(-then +now)\n%s", diff)
			}
			if rejected, changed := got.Tasks[0], got.Tasks[1]; rejected.Result != (room.Result{}) || rejected.Cause == "" ||
				changed.Result != (room.Result{Outcome: room.Changed, Verified: true}) {
				t.Errorf("the ended Tasks are %+v and %+v", rejected, changed)
			}
			files := map[string]string{}
			for _, e := range got.Events {
				if a := e.Attachment; a != nil {
					files[a.FileName] = string(owner.Download(a.ID))
				}
			}
			if diff := cmp.Diff(map[string]string{"notes.md": "# Notes\n", "log.txt": "a log\n"}, files); diff != "" || len(got.GeneratedApps) != 1 || len(got.Approvals) != 1 {
				t.Errorf("%d Apps and %d cards; files:\n%s", len(got.GeneratedApps), len(got.Approvals), diff)
			}
			for id := range got.GeneratedApps {
				in := scene{Server: s, keys: room.Keys{RoomID: got.RoomID}}
				_, app := in.private(t, http.MethodGet, room.PathGeneratedApp+"?appInstanceId="+id, owner.ParticipantID, owner.Token, "")
				if !strings.Contains(app, `"state":{"n":7}`) || !strings.Contains(app, "onSharedChange") {
					t.Errorf("the App is %s", app)
				}
			}
			owner.SayInTask("changed", "Thank you.")
			seen.State.Tasks = owner.State().Tasks
		})
	}
}
