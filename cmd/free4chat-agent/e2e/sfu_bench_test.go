package e2e_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server/roomtest"
)

// An Opus packet lasts 20 ms, and at a browser's 32 kbit/s has 80 bytes.
const packetTime = 20 * time.Millisecond

var packet = make([]byte, 80)

// BenchmarkSFUTenPeople has ten people each hear the other nine, all talking for
// ten seconds. The processor time is that of the server's process, less that of
// a server on which the same call was only set up.
func BenchmarkSFUTenPeople(b *testing.B) {
	const talk = 10 * time.Second
	for b.Loop() {
		idle, _ := conference(b, 0)
		busy, lost := conference(b, talk)
		b.ReportMetric(100*(busy-idle).Seconds()/talk.Seconds(), "%core")
		b.ReportMetric(float64(lost), "lost-packets")
	}
}

func conference(b *testing.B, talk time.Duration) (cpu time.Duration, lost int) {
	const size = 10
	served := rig.New(b).Serve("--no-rate-limits")
	keys := roomtest.Create(b, served.URL)
	var ids []string
	var callers []*roomtest.Caller
	var microphones []*roomtest.Microphone
	for i := range size {
		person := roomtest.Join(b, keys.RoomURL, fmt.Sprint("Person ", i))
		ids, callers = append(ids, person.ParticipantID), append(callers, person.JoinCall())
		microphones = append(microphones, callers[i].Unmute())
	}
	var streams []func() []roomtest.Packet
	for i, caller := range callers {
		for _, id := range slices.Concat(ids[:i], ids[i+1:]) {
			streams = append(streams, caller.Hear(id))
		}
	}
	testenv.Eventually(b, "every stream to start", func() bool {
		for _, microphone := range microphones {
			microphone.Send(packet)
		}
		return !slices.ContainsFunc(streams, func(heard func() []roomtest.Packet) bool { return len(heard()) == 0 })
	})

	// The speakers are out of step, as real ones are, which wakes the server more.
	before, each, start := microphones[0].Sent, int(talk/packetTime), time.Now()
	for i := range each * size {
		time.Sleep(time.Until(start.Add(time.Duration(i) * packetTime / size)))
		microphones[i%size].Send(packet)
	}
	time.Sleep(time.Second) // a packet later than this is as good as lost
	lost = each * len(streams)
	for _, heard := range streams {
		for _, p := range heard() {
			if p.SequenceNumber > before {
				lost--
			}
		}
	}
	served.Interrupt()
	return served.CPU(), lost
}

// BenchmarkSFURevocation measures from sending Stop to the arrival of the last
// packet at the Agent, while a person sends one every millisecond.
func BenchmarkSFURevocation(b *testing.B) {
	served := rig.New(b).Serve("--no-rate-limits")
	keys := roomtest.Create(b, served.URL)
	owner := roomtest.Join(b, keys.OwnerURL, "Ada")
	caller := owner.JoinCall()
	microphone := caller.Unmute()
	c, err := client.New(served.MCPURL, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	host := room.RuntimeHost{ID: "benchmark", Speech: room.Speech{STT: true}}
	seat, err := c.Join(b.Context(), room.JoinArgs{RoomID: keys.RoomID, Name: "Bot", InviteKey: keys.InviteKey, RuntimeHost: &host})
	if err != nil {
		b.Fatal(err)
	}
	signal := func(route string, r room.SFURequest) (room.SFUReply, error) {
		return seat.Signal(b.Context(), route, r)
	}
	go func() {
		for ; b.Context().Err() == nil; time.Sleep(time.Millisecond) {
			microphone.Send(packet)
		}
	}()

	var lasted, replies []time.Duration
	for b.Loop() {
		owner.Send(roomtest.Frame{Type: room.FrameTranscriptStart, RuntimeHostID: host.ID})
		peer := roomtest.Connect(b, signal, room.SFUAgentSession, room.PurposeTransport)
		heard := peer.Subscribe(room.PurposeTranscript, caller.SessionID, "audio-"+owner.ParticipantID)
		testenv.Eventually(b, "audio", func() bool { return len(heard()) > 10 })
		stopped := time.Now()
		owner.Send(roomtest.Frame{Type: room.FrameTranscriptStop})
		replies = append(replies, time.Since(stopped))
		time.Sleep(400 * time.Millisecond) // twice the target, so that a miss shows
		packets := heard()
		lasted = append(lasted, max(0, packets[len(packets)-1].At.Sub(stopped)))
	}
	b.ReportMetric(slices.Max(lasted).Seconds()*1000, "worst-last-packet-ms")
	b.ReportMetric(slices.Max(replies).Seconds()*1000, "worst-reply-ms")
}
