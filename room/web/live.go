package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/socket"
)

const (
	// pingEvery is also how long a page has to answer a ping or take an update.
	// It is below the minute after which proxies close a quiet socket.
	pingEvery       = 25 * time.Second
	maxRequestBytes = 1 << 10
	// requestEvery paces a page's requests, each of which may render a screen.
	requestEvery = 20 * time.Millisecond
	// lastWordTime is how long a socket that is closing may take to say why.
	lastWordTime = 2 * time.Second
	// compressFrom leaves alone an update of a message or two. It fits in a
	// packet or two as it is, and a compressor takes over a megabyte.
	compressFrom = 2 << 10
)

// request is all that a page says: what it wants to see. Each is answered
// with an update, so a page also sends one to learn that the link is alive.
type request struct {
	ID    int    `json:"id"`
	Place *place `json:"place"` // nil to stay
	// Earlier asks for one more page of history.
	Earlier bool `json:"earlier,omitempty"`
}

// update is all that a page hears. assets/types.d.ts has the same shape.
type update struct {
	Gate *gate `json:"gate,omitempty"` // alone, and last

	ID      int                `json:"id"` // of the newest request
	Now     int64              `json:"now"`
	Facts   *facts             `json:"facts,omitempty"`
	Regions map[string]*change `json:"regions,omitempty"`
	words
}

// words is the part of an update that is sent alone, while only drafts change.
type words struct {
	Drafts []splice `json:"drafts,omitempty"`
}

// gate says why a page may not see the Room. It comes over the socket because
// a browser tells a script nothing about a refused handshake.
type gate struct {
	Reason  string `json:"reason"` // "join", "removed", "gone" or "busy"
	Owned   bool   `json:"owned"`
	Message string `json:"message"`
}

func (s *site) live(w http.ResponseWriter, r *http.Request) {
	if !s.server.SameOrigin(r) {
		http.Error(w, "This socket serves the Room's own pages only.", http.StatusForbidden)
		return
	}
	conn, err := socket.Accept(w, r, websocket.AcceptOptions{
		CompressionMode:      websocket.CompressionNoContextTakeover,
		CompressionThreshold: compressFrom,
	})
	if err != nil {
		return // Accept has replied
	}
	conn.SetReadLimit(maxRequestBytes)

	v := &viewer{
		site: s, conn: conn, roomID: r.PathValue("room"), origin: s.server.Origin(r),
		requests: make(chan request, 1), mirrors: map[string]*mirror{},
	}
	var unwatch func()
	if v.human, err = s.server.Authenticate(r, v.roomID); err == nil {
		unwatch, err = v.human.Watch(v.writer.Ask)
	}
	if err != nil {
		v.turnAway(err, func() {})
		return
	}
	go v.serve(unwatch)
}

func (s *site) gate(roomID string, err error) *gate {
	exists, owned := s.server.Lookup(roomID)
	_, refusal := server.Explain(err)
	g := &gate{Reason: "busy", Owned: owned, Message: refusal.Message}
	switch {
	case errors.Is(err, room.CodeRemoved):
		g.Reason = "removed"
	case errors.Is(err, server.ErrPaused):
	case !exists:
		g.Reason = "gone"
	case errors.Is(err, room.CodeUnauthorized):
		g.Reason = "join"
	}
	return g
}

func send(ctx context.Context, conn *websocket.Conn, message any) error {
	ctx, cancel := context.WithTimeout(ctx, pingEvery)
	defer cancel()
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // which would make each < six bytes
	if err := encoder.Encode(message); err != nil {
		return err
	}
	return conn.Write(ctx, websocket.MessageText, data.Bytes())
}

// viewer is one open page. Nothing queues for it: however slowly it reads, it
// is next sent the difference between what it has and what is.
type viewer struct {
	site           *site
	conn           *websocket.Conn
	human          *server.Human
	roomID, origin string
	requests       chan request // from the listener to the writer
	writer         socket.Errand

	// The rest is the writer's.
	asked   *request // the newest; nil until the page has said what it wants
	place   place
	setting setting
	facts   *facts
	mirrors map[string]*mirror
	leave   context.CancelFunc // ends its reading of place.Change; nil if there is none
	drafts  drafts
	layout  int64 // of the Room, just before the last look at it
}

// serve updates the page until it goes or may no longer see the Room.
func (v *viewer) serve(unwatch func()) {
	ctx, stop := context.WithCancel(v.site.server.SocketContext())
	var once sync.Once
	end := func(why error) {
		once.Do(func() {
			stop()
			v.turnAway(why, unwatch)
		})
	}
	keepAlive(ctx, v.conn, end)
	v.writer.Start(func() {
		if err := v.refresh(ctx); err != nil {
			end(err)
		}
	})
	end(v.listen(ctx.Done()))
}

// turnAway tells the page why it may not see the Room, and closes its socket.
// It calls told in between, since the process may exit as soon as it has.
func (v *viewer) turnAway(why error, told func()) {
	ctx, cancel := context.WithTimeout(v.site.server.SocketContext(), lastWordTime)
	defer cancel()
	err := send(ctx, v.conn, update{Gate: v.site.gate(v.roomID, why)})
	if told(); err == nil {
		_ = v.conn.Close(websocket.StatusNormalClosure, "")
	}
	_ = v.conn.CloseNow()
}

// listen passes on requests until the socket closes. It reads with no deadline,
// because a cancelled read would close the socket before turnAway has spoken.
func (v *viewer) listen(done <-chan struct{}) error {
	for {
		var r request
		if err := wsjson.Read(context.Background(), v.conn, &r); err != nil {
			return err
		}
		select {
		case v.requests <- r:
			v.writer.Ask()
			time.Sleep(requestEvery)
		case <-done:
		}
	}
}

// keepAlive pings until ctx ends or a ping fails. It has no goroutine meanwhile,
// since a server has thousands of pages.
func keepAlive(ctx context.Context, conn *websocket.Conn, fail func(error)) {
	time.AfterFunc(pingEvery, func() {
		if ctx.Err() != nil {
			return
		}
		pingCtx, cancel := context.WithTimeout(ctx, pingEvery)
		defer cancel()
		if err := conn.Ping(pingCtx); err != nil {
			fail(err)
			return
		}
		keepAlive(ctx, conn, fail)
	})
}

// refresh sends what has changed, and in answer to a request even nothing.
func (v *viewer) refresh(ctx context.Context) error {
	owed := false
	select {
	case <-ctx.Done():
		return ctx.Err()
	case r := <-v.requests:
		v.asked, owed = &r, true
	default:
	}
	if v.asked == nil { // nothing to show yet, but the Room may have ended
		_, _, err := v.human.Events(room.Query{Limit: 1})
		return err
	}
	texts, layout, err := v.human.Drafts(v.drafts.scope, v.drafts.agents)
	if err != nil {
		return err
	}
	if layout == v.layout && !owed { // which spares a look at the whole Room for each word
		if splices := v.drafts.update(texts); len(splices) > 0 {
			return send(ctx, v.conn, words{splices})
		}
		return nil
	}
	v.layout = layout
	u, err := v.next(ctx)
	if err == nil && (owed || u.Facts != nil || len(u.Regions) > 0 || len(u.Drafts) > 0) {
		err = send(ctx, v.conn, u)
	}
	return err
}

// read shows the person as reading a Change, if one is named, until the page
// leaves it or closes.
func (v *viewer) read(ctx context.Context, changeID string) error {
	if v.leave != nil {
		v.leave()
	}
	if changeID == "" {
		return nil
	}
	stop, err := v.human.Read(changeID)
	if err == nil {
		ctx, v.leave = context.WithCancel(ctx)
		context.AfterFunc(ctx, stop)
	}
	return err
}

// next returns what has changed since the last update.
func (v *viewer) next(ctx context.Context) (update, error) {
	screen, err := look(v.human, v.origin, *cmp.Or(v.asked.Place, &v.place), v.asked.Earlier)
	if err != nil {
		return update{}, err
	}
	if screen.Place.Change != v.place.Change {
		if err := v.read(ctx, screen.Place.Change); err != nil {
			return update{}, err
		}
	}
	v.place, *v.asked = screen.Place, request{ID: v.asked.ID}

	u := update{ID: v.asked.ID, Now: screen.Now, Regions: map[string]*change{}}
	regions := screen.conversation()
	u.Drafts = v.drafts.update(v.drafts.follow(screen, regions["feed"]))
	if setting := screen.setting(); !setting.same(v.setting) {
		v.setting = setting
		maps.Copy(regions, setting.surroundings())
		if facts := setting.facts(); !reflect.DeepEqual(facts, v.facts) {
			u.Facts, v.facts = facts, facts
		}
	}
	for name, blocks := range regions {
		if v.mirrors[name] == nil {
			v.mirrors[name] = new(mirror)
		}
		c, err := v.mirrors[name].update(blocks)
		if err != nil {
			return update{}, err
		}
		if c != nil {
			u.Regions[name] = c
		}
	}
	return u, nil
}
