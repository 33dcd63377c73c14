// Package restart_test stops and kills servers that have a data file.
package restart_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func dataFile(m *rig.Machine) string { return filepath.Join(m.Home, "kept", "rooms.db") }

func kill(t *testing.T, s *rig.Served) {
	t.Helper()
	if err := syscall.Kill(s.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.Wait()
}

func texts(h *roomtest.Human) (list []string) {
	for _, e := range h.State().Events {
		if e.Type == room.TypeText {
			list = append(list, e.Text)
		}
	}
	return list
}

func TestABrowserAndARuntimeCarryOnByThemselves(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "old\n")
	served := m.Serve("--data", dataFile(m))
	keys := roomtest.Create(t, served.URL)
	m.OK("room", "join", keys.RoomURL, "--agent-command", acptest.Agent(t))
	ada := browsertest.Start(t).Join(keys.OwnerURL, "Ada")
	ada.StartTask(`edit notes.txt new\n && run echo ran >> runs.txt`)
	ada.Approval("notes.txt")

	kill(t, served)
	ada.See("#offline", "Offline")
	served = m.Serve("--data", dataFile(m))
	ada.Gone("#offline:not(:empty)")
	ada.Allow()
	ada.Approval("echo ran")

	if end := served.Interrupt(); end.Code != 0 || end.Stderr != "" {
		t.Errorf("after Ctrl-C: %+v", end)
	}
	ada.See("#offline", "Offline") // and not that the Room has ended
	ada.Say("say written while it was down")
	m.Serve("--data", dataFile(m))
	ada.Gone("#offline:not(:empty)")
	ada.Allow()
	ada.WaitTask("completed")
	roomtest.Join(t, keys.RoomURL, "Bo").WaitEvent("the Agent's reply", func(e room.Event) bool {
		return e.Participant.Kind == room.Agent && e.Text == "written while it was down"
	})
	if notes, runs := m.ReadFile("notes.txt"), m.ReadFile("runs.txt"); notes != "new\n" || runs != "ran\n" {
		t.Errorf("the files hold %q and %q", notes, runs)
	}
}

func TestADecisionIsNeitherLostNorRepeated(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--strict", "--no-rate-limits"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			m := rig.New(t)
			flags := append(flags, "--data", dataFile(m))
			served := m.Serve(flags...)
			keys := roomtest.Create(t, served.URL)
			m.OK("room", "join", keys.RoomURL, "--agent-command", acptest.Agent(t))
			ada := roomtest.Join(t, keys.OwnerURL, "Ada")
			task := ada.StartTask(ada.WaitAgent().ID, "run echo ran >> runs.txt")
			card := ada.WaitApproval()
			ada.Decide(card, room.AllowOnce)
			kill(t, served)

			m.Serve(flags...)
			_, err := ada.Try(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[0].OptionID})
			if err == nil || !strings.Contains(err.Error(), "Ada already chose") {
				t.Errorf("a second click: %v", err)
			}
			ada.WaitTask(task, room.TaskCompleted)
			if runs := m.ReadFile("runs.txt"); runs != "ran\n" {
				t.Errorf("the command wrote %q", runs)
			}
		})
	}
}

func TestWhatWasAcknowledgedOrSeenOutlastsAKill(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	flags := []string{"--no-rate-limits", "--data", dataFile(m)}
	served := m.Serve(flags...)
	message := func(n int) roomtest.Frame {
		return roomtest.Frame{Type: room.FrameChat, Text: fmt.Sprint(n), ClientKey: fmt.Sprint(n)}
	}
	people, acknowledged := make([]*roomtest.Human, 4), make([]int, 4)
	for i := range people {
		people[i] = roomtest.Join(t, roomtest.Create(t, served.URL).OwnerURL, "Ada")
	}
	for range 5 {
		var total atomic.Int64
		var senders sync.WaitGroup
		for i, h := range people {
			senders.Go(func() {
				for ; ; acknowledged[i]++ {
					if _, err := h.Try(message(acknowledged[i])); err != nil {
						return
					}
					total.Add(1)
				}
			})
		}
		testenv.Eventually(t, "some messages", func() bool { return total.Load() > 40 })
		seen := texts(people[0])
		kill(t, served)
		senders.Wait()

		served = m.Serve(flags...)
		if now := texts(people[0]); len(now) < len(seen) {
			t.Fatalf("a reader saw %d messages, and %d are left", len(seen), len(now))
		}
		for i, h := range people {
			h.Send(message(acknowledged[i])) // which may or may not have got there
			acknowledged[i]++
			got := texts(h)
			for n, text := range got {
				if text != fmt.Sprint(n) || len(got) != acknowledged[i] {
					t.Fatalf("of %d messages, the Room has %q", acknowledged[i], got)
				}
			}
		}
	}
}

func TestRolesRemovalsAndFilesAreKeptButNoKey(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	served := m.Serve("--data", dataFile(m))
	keys := roomtest.Create(t, served.URL)
	ada, bo, cy := roomtest.Join(t, keys.OwnerURL, "Ada"), roomtest.Join(t, keys.RoomURL, "Bo"), roomtest.Join(t, keys.RoomURL, "Cy")
	ada.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: bo.ParticipantID, Role: room.Approver})
	ada.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: cy.ParticipantID})
	file := bo.Upload(room.Upload{FileName: "plan.md", MimeType: "text/markdown", Data: []byte("# Plan")})
	before := ada.State()
	kill(t, served)

	stored, _ := os.ReadFile(dataFile(m))
	for _, secret := range []string{keys.OwnerKey, keys.InviteKey, before.Invites[0].Key, ada.Token[37:], bo.Token[37:]} {
		if bytes.Contains(stored, []byte(secret)) {
			t.Errorf("the file holds the secret %q", secret)
		}
	}
	if info, err := os.Stat(dataFile(m)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v (%v)", info, err)
	}

	m.Serve("--data", dataFile(m))
	after := ada.State()
	if diff := cmp.Diff([]any{before.Invites, before.Events}, []any{after.Invites, after.Events}); diff != "" {
		t.Error(diff)
	}
	if role, data := bo.State().You.Role, ada.Download(file.ID); role != room.Approver || string(data) != "# Plan" {
		t.Errorf("Bo is %s, and the file holds %q", role, data)
	}
	if _, err := cy.Try(roomtest.Frame{Type: room.FrameChat, Text: "back"}); err == nil || !strings.Contains(err.Error(), "removed") {
		t.Errorf("the removed person speaks: %v", err)
	}
	if _, err := roomtest.TryJoin(t, keys.RoomURL, "Cy"); err == nil {
		t.Error("the revoked link works again")
	}
	roomtest.Join(t, after.Invites[0].URL, "Di")
}

func TestUpOpensTheSameRoomWithTheSameLinks(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	flags := []string{"--agent-command", acptest.Agent(t), "--data", dataFile(m)}
	first := m.Up(flags...)
	ada := roomtest.Join(t, first.OwnerURL, "Ada")
	task := ada.StartTask(first.ParticipantID, "run echo ran >> runs.txt")
	ada.WaitApproval()

	kill(t, first)
	for round := range 2 {
		up := m.Up(flags...)
		if up.OwnerURL != first.OwnerURL || up.RoomURL != first.RoomURL {
			t.Fatalf("the links were %s and %s, and are %s and %s", first.OwnerURL, first.RoomURL, up.OwnerURL, up.RoomURL)
		}
		if state := ada.State(); len(state.Approvals)+len(state.Away) > 0 || len(state.Agents) != 1 || round == 0 && state.Tasks[0].State != room.TaskInterrupted {
			t.Errorf("the last Agent has left something open:\n%s", roomtest.Describe(state))
		}
		reply := fmt.Sprint("round ", round)
		ada.Send(roomtest.Frame{Type: room.FrameChat, TaskRequestID: task, Targets: []string{up.ParticipantID}, Text: "say " + reply})
		ada.Wait("the new Agent to take the Task up", func(s room.State) bool {
			return s.Tasks[0].State == room.TaskCompleted && slices.Contains(texts(ada), reply)
		})
		up.Interrupt()
	}
	if _, err := os.Stat(filepath.Join(m.Project, "runs.txt")); err == nil {
		t.Error("the command ran unapproved")
	}

	// The file alone does not give the owner's key away.
	other := rig.New(t).Up(flags...)
	other.WaitFor("This is a new Room")
	if other.RoomID == first.RoomID || ada.State().You.Role != room.Owner {
		t.Errorf("with another state directory, up opened %s, and Ada is %s", other.RoomID, ada.State().You.Role)
	}
}

func TestHealthAnswersUnderAnyHostName(t *testing.T) {
	t.Parallel()
	served := rig.New(t).Serve()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/": http.StatusForbidden} {
		request, _ := http.NewRequest(http.MethodGet, served.URL+path, nil)
		request.Host = "rooms.internal"
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("%s: %s", path, reply.Status)
		}
	}
}
