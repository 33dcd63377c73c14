package speed_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/coder/websocket"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server/roomtest"
)

// teamSize counts three people and, last, their Agent.
const teamSize = 4

// team is the participants of one Room under load.
type team struct {
	load    *load
	origin  string
	stalled bool // the Room also has readers that do not read

	keys   room.Keys
	people [teamSize - 1]*person
	agent  *client.Seat
}

// person has a connection of their own, and like a page sends one message at a time.
type person struct {
	room.Seat
	http *http.Client
}

func newPerson(ctx context.Context) *person {
	p := &person{http: &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}}}
	context.AfterFunc(ctx, p.http.CloseIdleConnections)
	return p
}

func (p *person) post(ctx context.Context, url string, body, reply any) error {
	data, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	request.Header.Set("Authorization", "Bearer "+p.Token)
	response, err := p.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s %s (%w)", url, response.Status, data, err)
	}
	return json.Unmarshal(data, reply)
}

func (t *team) api(path string) string { return t.origin + room.APIPath(t.keys.RoomID) + path }

func (t *team) send(ctx context.Context, p *person, frame roomtest.Frame) error {
	return p.post(ctx, t.api("/frames"), frame, new(room.FrameResult))
}

// gather makes the Room, and has everyone read it until ctx ends.
func (t *team) gather(ctx context.Context) error {
	for i := range t.people {
		p := newPerson(ctx)
		if t.people[i] = p; i == 0 {
			if err := p.post(ctx, t.origin+room.PathRooms, struct{}{}, &t.keys); err != nil {
				return err
			}
		}
		key := map[bool]string{true: t.keys.OwnerKey, false: t.keys.InviteKey}[i == 0]
		if err := p.post(ctx, t.api("/humans"), room.Entry{Name: fmt.Sprint("Person ", i), Key: key}, &p.Seat); err != nil {
			return err
		}
	}
	agent, stream, err := t.seatAgent(ctx)
	if err == nil && t.stalled {
		err = t.stall(ctx)
	}
	if err != nil {
		return err
	}
	t.agent = agent
	t.load.readers.Go(func() { t.readStream(ctx, stream) })
	for i, p := range t.people {
		page, err := t.openPage(ctx, p, `{"view":"chat"}`, websocket.CompressionNoContextTakeover)
		if err != nil {
			return err
		}
		t.load.readers.Go(func() { t.readPage(ctx, page, i) })
	}
	return nil
}

func (t *team) seatAgent(ctx context.Context) (*client.Seat, *client.Stream, error) {
	c, err := client.New(t.origin, nil)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, c.Close)
	seat, err := c.Join(ctx, room.JoinArgs{RoomID: t.keys.RoomID, Name: "Bot", InviteKey: t.keys.InviteKey, Extensions: room.AllExtensions()})
	if err != nil {
		return nil, nil, err
	}
	stream, err := seat.Open(ctx, seat.Cursor)
	if err == nil {
		context.AfterFunc(ctx, stream.Close)
	}
	return seat, stream, err
}

// openPage returns once the page has been sent its first screen.
func (t *team) openPage(ctx context.Context, p *person, place string, compression websocket.CompressionMode) (*websocket.Conn, error) {
	page, _, err := websocket.Dial(ctx, t.api("/live"), &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPHeader: http.Header{"Authorization": {"Bearer " + p.Token}, "Origin": {t.origin}}, CompressionMode: compression,
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = page.CloseNow() })
	page.SetReadLimit(-1)
	if err = page.Write(ctx, websocket.MessageText, []byte(`{"id":1,"place":`+place+`}`)); err == nil {
		_, _, err = page.Read(ctx)
	}
	return page, err
}

// stall adds an Agent and a page that never read, and fills their sockets from a
// Task that the others do not look at. Linux buffers at most 4 MiB by default.
func (t *team) stall(ctx context.Context) error {
	deaf, _, err := t.seatAgent(ctx)
	if err != nil {
		return err
	}
	owner := t.people[0]
	err = t.send(ctx, owner, roomtest.Frame{Type: room.FrameCollabRequest, RequestID: "flood", TargetParticipantID: deaf.Participant.ID, Summary: "Read"})
	if err == nil {
		_, err = t.openPage(ctx, owner, `{"view":"task","task":"flood"}`, websocket.CompressionDisabled)
	}
	for i := 0; i < 100 && err == nil; i++ {
		err = t.send(ctx, owner, roomtest.Frame{Type: room.FrameChat, TaskRequestID: "flood", Text: strings.Repeat("word ", 12_000)})
	}
	return err
}

const marker = "Message "

func (t *team) say(ctx context.Context, message, speaker int) error {
	text := fmt.Sprintf("%s%d from %d. Could you look at why `TestSplit` fails on the main branch, and say what you find?", marker, message, speaker)
	key := strconv.Itoa(message)
	if speaker == len(t.people) {
		_, err := t.agent.SendText(ctx, room.TextArgs{Text: text, ClientKey: key})
		return err
	}
	return t.send(ctx, t.people[speaker], roomtest.Frame{Type: room.FrameChat, Text: text, ClientKey: key, Targets: []string{t.agent.Participant.ID}})
}

// hear notes the messages of others in text that are new to a reader.
func (t *team) hear(text string, reader int, heard map[int]bool) {
	for _, rest := range strings.Split(text, marker)[1:] {
		var message, speaker int
		if n, _ := fmt.Sscanf(rest, "%d from %d.", &message, &speaker); n == 2 && speaker != reader && !heard[message] {
			heard[message] = true
			t.load.delivered(message, t.stalled)
		}
	}
}

func (t *team) readPage(ctx context.Context, page *websocket.Conn, reader int) {
	heard := map[int]bool{}
	for _, update, err := page.Read(ctx); err == nil; _, update, err = page.Read(ctx) {
		t.hear(string(update), reader, heard)
	}
}

func (t *team) readStream(ctx context.Context, stream *client.Stream) {
	heard := map[int]bool{}
	for frame, err := stream.Next(ctx); err == nil; frame, err = stream.Next(ctx) {
		if batch, ok := frame.(*room.Batch); ok {
			for _, e := range batch.Events {
				t.hear(e.Text, len(t.people), heard)
			}
		}
	}
}
