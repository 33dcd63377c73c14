package adapters

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/pion/webrtc/v4"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// These tests stand where the page does, so only the Room and the Runtime guard.

func (d *desk) switchOn(requestID string) []byte {
	data, _ := json.Marshal(room.LaneMessage{
		ProtocolVersion: room.LaneVersion, AppInstanceID: d.app.AppInstanceID, Lane: room.ReliableLane,
		Payload: room.Call{
			Type: room.CallRequest, RequestID: requestID, AppInstanceID: d.app.AppInstanceID, BundleRevision: 1,
			TaskRequestID: d.app.TaskRequestID, AgentParticipantID: d.agentID,
			CapabilityID: "lamp", Operation: room.Invoke, Action: "switch", Args: json.RawMessage(`{"on":true}`),
		},
	})
	return data
}

// caller is a person with a data session.
type caller struct {
	*roomtest.Human
	*desk
	peer *roomtest.Peer
}

func (d *desk) caller(role room.Role, name string) caller {
	c := caller{Human: roomtest.Join(d.tb, d.invite(role), name), desk: d}
	c.peer = roomtest.Connect(d.tb, c.Signal, room.SFUHumanSession, room.PurposeData)
	c.Send(roomtest.Frame{Type: room.FrameDataReady, AppDataChannelReady: true})
	return c
}

func (c caller) subscription(sessionID, humanID string) room.SFURequest {
	return room.SFURequest{Transport: room.DirectTransport, DataChannels: []room.DataChannel{{
		Location: room.Remote, SessionID: sessionID, PeerParticipantID: c.agentID, Name: room.LaneName(c.agentID, humanID),
		Ordered: true, WaitForAck: true, CanReply: true,
	}}}
}

type lane struct {
	*webrtc.DataChannel
	tb        testing.TB
	sessionID string
	heard     chan []byte
}

func (c caller) lane() lane {
	s := c.Wait("a lane", func(s room.State) bool { return len(s.Lanes) > 0 })
	l := lane{tb: c.tb, sessionID: s.Lanes[0].SessionID, heard: make(chan []byte, 64)}
	l.DataChannel = c.peer.OpenChannel(c.peer.Call(room.SFUNewChannels, c.subscription(l.sessionID, c.ParticipantID)).DataChannels[0].ID)
	l.OnMessage(func(m webrtc.DataChannelMessage) { l.heard <- m.Data })
	l.send([]byte("ack"))
	return l
}

func (l lane) send(data []byte) {
	if err := l.SendText(string(data)); err != nil {
		l.tb.Fatal(err)
	}
}

// worked waits for the answer to a request.
func (l lane) worked(requestID string) bool {
	l.tb.Helper()
	var m room.LaneMessage
	select {
	case data := <-l.heard:
		if _ = json.Unmarshal(data, &m); m.Payload.RequestID != requestID {
			l.tb.Fatalf("heard %s, want the result of %s", data, requestID)
		}
	case <-time.After(testenv.Patience):
		l.tb.Fatalf("no answer to %s", requestID)
	}
	return m.Payload.OK
}

func (l lane) want(requestID string) {
	l.tb.Helper()
	if !l.worked(requestID) {
		l.tb.Fatalf("%s was refused", requestID)
	}
}

func (l lane) awaitClose() {
	testenv.Eventually(l.tb, "the lane to close", func() bool { return l.ReadyState() == webrtc.DataChannelStateClosed })
}

func TestALaneIsOnePersonsAndEndsWithTheirRight(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	vi, ada, bo := d.caller(room.Viewer, "Vi"), d.caller(room.Collaborator, "Ada"), d.caller(room.Collaborator, "Bo")
	adas, bos := ada.lane(), bo.lane()
	for _, human := range []string{vi.ParticipantID, ada.ParticipantID} {
		if _, err := vi.peer.Try(room.SFUNewChannels, vi.subscription(adas.sessionID, human)); err == nil || len(vi.Human.State().Lanes) > 0 {
			t.Fatal("a viewer got a lane")
		}
	}

	adas.send([]byte("rubbish"))
	d.granted(func() bool {
		id := rand.Text()
		adas.send([]byte(strings.Replace(string(d.switchOn(id)), `"type"`, fmt.Sprintf(`"humanParticipantId":%q,"type"`, bo.ParticipantID), 1)))
		return adas.worked(id)
	})

	setRole := func(role room.Role) {
		d.owner.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: ada.ParticipantID, Role: role})
	}
	setRole(room.Viewer)
	adas.awaitClose()
	bos.send(d.switchOn("1"))
	bos.want("1")

	setRole(room.Collaborator)
	adas = ada.lane()
	d.owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: bo.ParticipantID})
	bos.awaitClose()
	adas.send(d.switchOn("2"))
	adas.want("2")

	d.OK("capability", "adapter", "remove")
	adas.awaitClose()
	const on = `: lamp switch {"on":true}`
	d.wantAudit("Ada"+on, "Bo"+on, "Ada"+on)
}

func TestLanesAndAdaptersComeBackAfterTheDaemonIsKilled(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	ada := d.caller(room.Collaborator, "Ada")
	before := ada.lane()
	var adapters []struct{ Pid int }
	d.JSON(&adapters, "capability", "adapter", "list", "--json")
	for pid, command := range d.Processes() {
		if strings.HasPrefix(command, "free4chat-agent daemon") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // or the lane never closes
		}
	}
	before.awaitClose()
	after := ada.lane()
	d.granted(func() bool {
		id := rand.Text()
		after.send(d.switchOn(id))
		return after.worked(id)
	})
	if proc.Alive(adapters[0].Pid) {
		t.Error("the dead daemon's Adapter still runs")
	}
}

func TestTheRelayNeedsAnApproversGrantAndIsClosedToViewers(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	ada := roomtest.Join(t, d.invite(room.Collaborator), "Ada")
	link, err := room.ParseLink(d.link)
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{"Authorization": {"Bearer " + ada.Token}, "Origin": {link.Origin}}
	url := link.Origin + room.APIPath(link.RoomID) + "/apps/" + d.app.AppInstanceID + "?revision=1"
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial owns the body
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	exchange := func(m room.AppMessage, answer string) (heard room.AppMessage) {
		for err = wsjson.Write(ctx, conn, m); heard.Type != answer; err = wsjson.Read(ctx, conn, &heard) {
			if heard = (room.AppMessage{}); err != nil {
				t.Fatal(err)
			}
		}
		return heard
	}
	exchange(room.AppMessage{Type: room.AppReady}, room.AppCapabilities)
	call := func(id string) room.AppMessage {
		return exchange(room.AppMessage{Type: room.AppCall, RequestID: id, Payload: d.switchOn(id)}, room.AppCallResult)
	}
	if heard := call("1"); !strings.Contains(string(heard.Payload), "An approver must first allow") {
		t.Errorf("before any card, a collaborator heard %s", heard.Payload)
	}
	card := ada.WaitApproval()
	if _, err := ada.Try(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[0].OptionID}); err == nil {
		t.Error("a collaborator allowed the App")
	}
	d.wantLamp(false)
	d.granted(func() bool { return strings.Contains(string(call(rand.Text()).Payload), `"result":{"on":true}`) })
	if audit := d.OK("audit"); !strings.Contains(audit, "allowed by Olga, as a STANDING GRANT") || !strings.Contains(audit, "revision 1 of this Task's App control Desk lamp") {
		t.Errorf("the audit record lacks the grant:\n%s", audit)
	}
	d.owner.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: ada.ParticipantID, Role: room.Viewer})
	if heard := call("2"); heard.Error != room.CallUnauthorized {
		t.Errorf("a viewer heard %+v", heard)
	}
	d.wantAudit(`Ada: lamp switch {"on":true}`)
}
