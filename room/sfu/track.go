package sfu

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/rtcp"
	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"
)

const (
	maxPacketBytes   = 1500
	keyframeInterval = 500 * time.Millisecond // the most often that a publisher is asked
)

// Kind is the kind of a track.
type Kind string

// The kinds of track.
const (
	Audio Kind = "audio"
	Video Kind = "video"
)

func (k Kind) codec() webrtc.RTPCodecCapability {
	if k == Video {
		return webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypeVP8, ClockRate: 90000}
	}
	return webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypeOpus, ClockRate: 48000, Channels: 2, SDPFmtpLine: "minptime=10;useinbandfec=1"}
}

// track is a publication and those who receive it.
type track struct {
	Publication
	publisher *webrtc.PeerConnection
	ssrc      atomic.Uint32 // set by the first packet
	active    atomic.Bool
	askedAt   atomic.Int64 // for a keyframe, in Unix nanoseconds

	// mu is held while a packet goes out, so that none follows a removal.
	// Those writes never wait: a peer that is behind loses packets.
	mu          sync.Mutex
	closed      bool
	subscribers []*subscription
}

type subscription struct {
	track       *track
	out         *webrtc.TrackLocalStaticRTP
	transceiver *webrtc.RTPTransceiver
}

func (t *track) add(sub *subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.subscribers = append(t.subscribers, sub)
	}
}

func (t *track) remove(sub *subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = slices.DeleteFunc(t.subscribers, func(s *subscription) bool { return s == sub })
}

func (t *track) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed, t.subscribers = true, nil
}

// forward copies packets to the subscribers until the publisher stops.
func (t *track) forward(in *webrtc.TrackRemote) {
	t.ssrc.Store(uint32(in.SSRC()))
	t.active.Store(true)
	var packet rtp.Packet
	for buffer := make([]byte, maxPacketBytes); ; {
		n, _, err := in.Read(buffer)
		if err != nil {
			return
		}
		if packet.Unmarshal(buffer[:n]) != nil {
			continue
		}
		packet.Extension, packet.Extensions = false, nil // their ids are the publisher's own
		t.mu.Lock()
		for _, sub := range t.subscribers {
			_ = sub.out.WriteRTP(&packet) // a failing peer ends its own session
		}
		t.mu.Unlock()
	}
}

// relayFeedback reads a subscriber's reports, which drives retransmission, and
// passes on its requests for a keyframe.
func (sub *subscription) relayFeedback(sender *webrtc.RTPSender) {
	for {
		packets, _, err := sender.ReadRTCP()
		if err != nil {
			return
		}
		for _, packet := range packets {
			switch packet.(type) {
			case *rtcp.PictureLossIndication, *rtcp.FullIntraRequest:
				sub.track.askForKeyframe()
			}
		}
	}
}

func (t *track) askForKeyframe() {
	now, last := time.Now().UnixNano(), t.askedAt.Load()
	if t.Kind == Video && now-last >= int64(keyframeInterval) && t.askedAt.CompareAndSwap(last, now) {
		// A subscriber asks again until it has a picture.
		_ = t.publisher.WriteRTCP([]rtcp.Packet{&rtcp.PictureLossIndication{MediaSSRC: t.ssrc.Load()}})
	}
}
