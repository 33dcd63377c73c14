package server_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/store"
)

// publish reports a Change in Room chat, and returns how often its patch was read.
func (a *agent) publish(id, patch string) (loads int) {
	a.tb.Helper()
	report := room.ChangeReport{ChangeID: id, Revision: 1, Digest: room.Digest([]byte(patch)), State: room.ChangeOpen}
	check(a.tb, a.PublishChange(a.tb.Context(), report, func(string) ([]byte, error) {
		loads++
		return []byte(patch), nil
	}))
	return loads
}

func TestAChangeAndADecisionOnItOutlastARestart(t *testing.T) {
	const patch = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-caf\xe9\r\n+<b>\x00\n" // no encoding may touch it
	path := filepath.Join(t.TempDir(), "rooms.db")
	s, data := roomtest.Start(t, server.Config{}), must(store.Open(path))(t)
	check(t, s.Keep(data))
	keys := s.NewRoom()
	if loads := joinAgent(t, s.Endpoint, botArgs(keys)).publish("change", patch); loads != 1 {
		t.Errorf("a new patch was read %d times", loads)
	}
	olga := roomtest.Join(t, keys.OwnerURL, "Olga").Review()
	olga.Send(roomtest.Frame{Type: room.FrameComment, ChangeID: "change", Path: "a", Line: 1, Text: "Why?"})
	olga.Choose(olga.WaitChange("", room.ChangeOpen), room.DoApply)
	before := olga.State().Changes
	s.Close()
	data.Close()

	s, data = roomtest.Start(t, server.Config{}), must(store.Open(path))(t)
	t.Cleanup(data.Close)
	check(t, s.Keep(data))
	olga = roomtest.Join(t, room.Link{Origin: s.URL, RoomID: keys.RoomID, Key: keys.OwnerKey}.String(), "Olga").Review()
	if diff := cmp.Diff(before, olga.State().Changes); diff != "" {
		t.Error(diff)
	}
	if got := olga.ChangePatch(before[0]); got != patch {
		t.Errorf("the patch is %q", got)
	}

	seat := must(newClient(t, s.Endpoint).Join(t.Context(), botArgs(keys)))(t)
	bot := &agent{Seat: seat, tb: t, stream: must(seat.Open(t.Context(), 0))(t)}
	t.Cleanup(bot.stream.Close)
	if e := bot.event(); e.Decision == nil || e.Decision.Action != room.DoApply || e.Decision.Digest != before[0].Digest {
		t.Errorf("the Agent was sent %+v", e)
	}
	if loads := bot.publish("change", patch); loads != 0 {
		t.Errorf("a patch that the Room has was read %d times", loads)
	}
}

func TestTheLargestPatchTravelsBothWaysAndALargerOneIsNamed(t *testing.T) {
	s := newScene(t, server.Config{})
	largest := strings.Repeat("x", room.MaxPatchBytes)
	s.bot.publish("largest", largest)
	s.bot.publish("larger", largest+"x")
	changes := s.owner.State().Changes
	if got := must(s.bot.ReadPatch(t.Context(), changes[0].Patch))(t); string(got) != largest {
		t.Errorf("read %d bytes", len(got))
	}
	if got := changes[1]; got.Patch != "" || !strings.Contains(got.NoPatch, "change diff larger") {
		t.Errorf("the larger one is %+v", got)
	}
}

func TestAPatchMustMatchItsDigest(t *testing.T) {
	s := newScene(t, server.Config{})
	report := room.ChangeReport{ChangeID: "change", Revision: 1, Digest: room.Digest([]byte("one")), State: room.ChangeOpen}
	wantCode(t, s.bot.PublishChange(t.Context(), report, func(string) ([]byte, error) { return []byte("other"), nil }), room.CodeInvalidRequest)
}

func TestAFullServerTakesOnlyTheReportThatEndsAChange(t *testing.T) {
	s := newScene(t, server.Config{MaxBytes: 1000})
	patch := strings.Repeat("x", 900)
	s.bot.publish("change", patch)
	report := room.ChangeReport{ChangeID: "other", Revision: 1, Digest: room.Digest([]byte(patch)), State: room.ChangeApplied}
	wantCode(t, s.bot.PublishChange(t.Context(), report, nil), room.CodeOverBudget)
	report.ChangeID = "change"
	check(t, s.bot.PublishChange(t.Context(), report, nil))
	s.owner.Review().WaitChange("", room.ChangeApplied)
}
