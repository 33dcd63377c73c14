package speed_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// BenchmarkReply times a message from a person to their reading of the reply.
// The floor is the same ACP turn, two HTTP calls and two commits.
func BenchmarkReply(b *testing.B) {
	s, floor := newStage(b), newHops(b)
	var turns, floors samples
	for range 1000 {
		began := time.Now()
		s.ada.Say("say ok", s.agent)
		s.await(isReply)
		turns = append(turns, time.Since(began))
		floors = append(floors, floor.acpTurn()+floor.httpCall()+floor.httpCall()+floor.commit()+floor.commit())
	}
	report(b, "reply", turns, floors)
	b.ReportMetric(turns.ms(0.99)/floors.ms(0.5), "p99-x")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkApproval times each way between a Harness and a person, by the
// Harness's own clock. Each way's floor is half an ACP turn and two HTTP calls,
// and a click's has the commit of the audit record too.
func BenchmarkApproval(b *testing.B) {
	s, floor := newStage(b), newHops(b)
	var cards, clicks, cardFloors, clickFloors samples
	for range 300 {
		s.ada.Say("clock && permit && clock", s.agent)
		card := s.await(func(e room.Event) bool { return e.Permission != nil && e.Permission.Kind == room.CardRequested }).Permission
		seen := time.Now()
		s.ada.Send(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[0].OptionID})
		var asked, heard int64
		var option string
		_, err := fmt.Sscanf(s.await(isReply).Text, "%d chose %s %d", &asked, &option, &heard)
		must(b, err)
		cards, clicks = append(cards, seen.Sub(time.Unix(0, asked))), append(clicks, time.Unix(0, heard).Sub(seen))
		way := floor.acpTurn()/2 + floor.httpCall() + floor.httpCall()
		cardFloors, clickFloors = append(cardFloors, way), append(clickFloors, way+floor.commit())
	}
	report(b, "card", cards, cardFloors)
	report(b, "click", clicks, clickFloors)
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStartUp compares "version" with a program that links only net/http,
// and "status" with "version".
func BenchmarkStartUp(b *testing.B) {
	s := newStage(b)
	baseline := testenv.Build(b, "free4chat-agent/cmd/free4chat-agent/e2e/speed/testdata/nethttp")
	run := func(times *samples, cmd *exec.Cmd) {
		began := time.Now()
		must(b, cmd.Run())
		*times = append(*times, time.Since(began))
	}
	var bare, version, status samples
	for range 100 {
		run(&bare, exec.Command(baseline))
		run(&version, s.Command("version"))
		run(&status, s.Command("status"))
	}
	report(b, "version", version, bare)
	report(b, "status", status, version)
	b.ReportMetric(0, "ns/op")
}
