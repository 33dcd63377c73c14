package media

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/rtp"

	"free4chat-agent/runtime/media/mediatest"
)

// stream numbers packets so that both counters wrap early on.
func stream(pcm []int16) (packets []*rtp.Packet) {
	for i, payload := range mediatest.Encode(pcm) {
		header := rtp.Header{SequenceNumber: uint16(i - 30), Timestamp: uint32(960 * (i - 40))}
		packets = append(packets, &rtp.Packet{Header: header, Payload: payload})
	}
	return packets
}

func mustEar(tb testing.TB) *ear {
	e, err := newEar()
	if err != nil {
		tb.Fatal(err)
	}
	return e
}

func hearAll(tb testing.TB, packets []*rtp.Packet) (utterances [][]int16) {
	e := mustEar(tb)
	for _, p := range packets {
		utterances = append(utterances, e.hear(p)...)
	}
	return append(utterances, e.rest()...)
}

func hum() []*rtp.Packet { return stream(mediatest.Paused(mediatest.Hum(time.Second))) }

func TestReorderedAndRepeatedPacketsSoundTheSame(t *testing.T) {
	packets := hum()
	jumbled := packets[:1:1]
	for few := range slices.Chunk(packets[1:], 5) {
		backwards := slices.Clone(few)
		slices.Reverse(backwards)
		jumbled = append(append(jumbled, backwards...), few[0], few[len(few)-1])
	}
	want, got := hearAll(t, packets), hearAll(t, jumbled)
	if len(want) != 1 || len(got) != 1 || !slices.Equal(got[0], want[0]) {
		t.Errorf("got %d utterances, want the same one as in order (%d)", len(got), len(want))
	}
}

func TestLostAndDamagedPacketsKeepTheirTime(t *testing.T) {
	packets := hum()
	whole := hearAll(t, packets)[0]
	lossy := slices.DeleteFunc(slices.Clone(packets), func(p *rtp.Packet) bool { return p.SequenceNumber%7 == 3 })
	got := hearAll(t, lossy)
	if len(got) != 1 || mediatest.Loud(got[0]) < mediatest.Loud(whole)-40*time.Millisecond {
		t.Fatalf("with one packet in seven lost: %d utterances, loud for %v of %v", len(got), mediatest.Loud(slices.Concat(got...)), mediatest.Loud(whole))
	}
	packets[35].Payload, packets[36].Payload = nil, []byte{0xff}
	if got := hearAll(t, packets); len(got) != 1 || len(got[0]) != len(whole) {
		t.Errorf("with two bad packets: %d utterances, %d samples of %d", len(got), len(slices.Concat(got...)), len(whole))
	}
}

func TestSenderThatSkipsSilenceStillPauses(t *testing.T) {
	packets := stream(slices.Concat(mediatest.Silence(200*time.Millisecond), mediatest.Hum(time.Second)))
	for _, p := range packets[40:] {
		p.Timestamp += 48000
	}
	if got := hearAll(t, packets); len(got) != 2 {
		t.Errorf("got %d utterances, want 2", len(got))
	}
}

func TestStreamThatStartsOverIsHeard(t *testing.T) {
	again := hum()
	for _, p := range again {
		p.SequenceNumber -= 20_000
	}
	if got := hearAll(t, append(hum(), again...)); len(got) != 2 {
		t.Errorf("got %d utterances, want 2", len(got))
	}
}

func TestRandomPacketsStayWithinBounds(t *testing.T) {
	random, e := rand.New(rand.NewPCG(1, 2)), mustEar(t)
	for i := range 1000 {
		p := &rtp.Packet{Payload: make([]byte, random.IntN(200))}
		p.SequenceNumber, p.Timestamp = uint16(i+random.IntN(2000)), random.Uint32()
		for j := range p.Payload {
			p.Payload[j] = byte(random.Uint32())
		}
		if e.hear(p); len(e.held) > reorderDepth {
			t.Fatalf("%d packets are held", len(e.held))
		}
	}
}

func TestLastWordsAreKept(t *testing.T) {
	unfinished := stream(slices.Concat(mediatest.Silence(200*time.Millisecond), mediatest.Hum(time.Second)))
	for name, stop := range map[string]func(end func()){
		"when packets stop":   func(func()) { time.Sleep(restAfter) },
		"when the track ends": func(end func()) { end() },
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, end := context.WithCancel(t.Context())
			defer end()
			packets, said, onsets := make(chan *rtp.Packet, maxPackets), make(chan []int16, 2), 0
			for _, p := range unfinished {
				packets <- p
			}
			go attend(ctx, mustEar(t), packets, func() { onsets++ }, func(pcm []int16) { said <- pcm })
			stop(end)
			synctest.Wait()
			if len(said) != 1 || onsets != 1 || mediatest.Loud(<-said) < 950*time.Millisecond {
				t.Errorf("%s: the words are cut or missing (%d onsets)", name, onsets)
			}
		})
	}
}

// Eight people talk without a break; %core is what it costs to decode and cut.
func BenchmarkDecodeEightSpeakers(b *testing.B) {
	packets := stream(mediatest.Spoken(b, "We should rename the parser, run the tests again, and then ship the change before the end of the day."))
	for b.Loop() {
		for range 8 {
			if len(hearAll(b, packets)) == 0 {
				b.Fatal("nothing was heard")
			}
		}
	}
	b.ReportMetric(100*b.Elapsed().Seconds()/(float64(b.N*len(packets))*frameTime.Seconds()), "%core")
}
