package state_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state"
)

// transient names the fields that a restart does not bring back as they were.
// Any other field of this package's types must come back, and must be set by
// some story below, or TestEveryFieldIsStoredOrDeclaredTransient fails.
var transient = map[string]string{
	"Room.rules": "the server's", "Room.random": "the server's", "Media.rules": "the server's", "Apps.rules": "the server's",
	"Room.now": "the server's", "App.listing": "the server's",
	"log.saved": "describes the store", "log.unsaved": "describes the store",
	"Room.ledger": "describes the store", "Room.version": "starts above every earlier one", "Room.redrafts": "a part of version", "Room.news": "already taken",
	"Room.emptySince": "time without a server does not count", "Room.expired": "such a Room is deleted", "Room.held": "the server's",
	"seat.deadline": "a new lease", "seat.lastWait": "a rate limit", "User.use": "a rate limit",
	"Participant.LastSeenAt": "now, for those present", "Participant.Connected": "false for an Agent that had a stream",

	"seat.sockets": "a connection", "seat.stream": "a connection", "seat.call": "a connection", "App.links": "a connection",
	"User.relays": "a connection", "Apps.calls": "a connection", "seat.activity": "published again", "seat.progress": "published again", "member.execution": "published again",

	"Changes.readers": "a connection", "Changes.loose": "sent again",

	"Media.transcript": "a grant", "Media.scribe": "a grant", "Media.notes": "a grant", "Peer.voice": "a grant", "Peer.interrupted": "a grant", "Peer.stopped": "a grant",
	"Media.hungUp": "live media", "Media.cuts": "live media", "Peer.sound": "live media", "Peer.data": "live media",
}

// disk holds a Room's records, as a store would.
type disk map[string][]byte

func (d disk) save(r *state.Room) (written int) {
	for _, change := range r.TakeChanges() {
		if d[change.Key], written = change.Value, written+len(change.Key)+len(change.Value); change.Value == nil {
			delete(d, change.Key)
		}
	}
	return written
}

func (d disk) restore(s *stage) (*state.Room, error) {
	var records []state.Record
	for _, key := range slices.Sorted(maps.Keys(d)) {
		records = append(records, state.Record{Key: key, Value: d[key]})
	}
	return state.Restore("r", records, s.rules, rand.NewChaCha8([32]byte{1}), s.now)
}

// auditor plays on a stage, and after each step restores the Room from what has
// been saved so far, and compares the two.
type auditor struct {
	*stage
	disk   disk
	saving *state.Room
	set    map[string]bool // by field: whether it has ever been other than zero

	twins map[uintptr]uintptr
}

func (a *auditor) play(lines ...string) {
	a.t.Helper()
	for _, line := range lines {
		if a.stage.play(line); a.room != nil && !a.room.Expired() {
			a.check(line)
		}
	}
}

func (a *auditor) check(step string) {
	a.t.Helper()
	if a.saving != a.room {
		a.saving, a.disk = a.room, disk{}
	}
	a.disk.save(a.room)
	restored, err := a.disk.restore(a.stage)
	if err != nil {
		a.t.Fatalf("after %s: %v", step, err)
	}
	a.twins = map[uintptr]uintptr{}
	if path := a.differ(reflect.ValueOf(a.room), reflect.ValueOf(restored)); path != "" {
		a.t.Fatalf("after %s, Room%s after a restart; store it in record.go, or declare it transient", step, path)
	}
	if again := restored.TakeChanges(); len(again) > 0 {
		a.t.Fatalf("after %s, the restored Room writes %s again", step, again[0].Key)
	}
}

// differ returns the path to the first difference, or "".
func (a *auditor) differ(x, y reflect.Value) string {
	switch x.Kind() {
	case reflect.Pointer, reflect.Interface:
		if x.IsNil() || y.IsNil() {
			return unless(x.IsNil() == y.IsNil(), " is nil on one side")
		}
		if name := x.Type().String(); slices.Contains([]string{"*state.Room", "*state.seat", "*state.task", "*state.invite", "*media.Media", "*media.Peer", "*apps.Apps"}, name) {
			if twin, met := a.twins[x.Pointer()]; met {
				return unless(twin == y.Pointer(), " is a copy")
			}
			a.twins[x.Pointer()] = y.Pointer()
		}
		return a.differ(x.Elem(), y.Elem())
	case reflect.Struct:
		return a.differFields(x, y)
	case reflect.Slice, reflect.Array, reflect.Map:
		return a.differElements(x, y)
	}
	return unless(x.Equal(y), fmt.Sprintf(" is %v, not %v,", y, x))
}

func (a *auditor) differFields(x, y reflect.Value) string {
	owner, _, _ := strings.Cut(x.Type().Name(), "[")
	for i := range x.NumField() {
		name := x.Type().Field(i).Name
		field := owner + "." + name
		if _, skip := transient[field]; skip {
			a.set[field] = true
			continue
		}
		if strings.HasPrefix(x.Type().PkgPath(), reflect.TypeFor[state.Room]().PkgPath()) {
			a.set[field] = a.set[field] || !x.Field(i).IsZero()
		}
		if path := a.differ(x.Field(i), y.Field(i)); path != "" {
			return "." + name + path
		}
	}
	return ""
}

func (a *auditor) differElements(x, y reflect.Value) string {
	if x.Len() != y.Len() {
		return fmt.Sprintf(" has %d elements, not %d,", y.Len(), x.Len())
	}
	for key, element := range x.Seq2() {
		var other reflect.Value
		if x.Kind() != reflect.Map {
			other = y.Index(int(key.Int()))
		} else if other = y.MapIndex(key); !other.IsValid() {
			return fmt.Sprintf("[%v] is missing", key)
		}
		if path := a.differ(element, other); path != "" {
			return fmt.Sprintf("[%v]%s", key, path)
		}
	}
	return ""
}

func unless(same bool, difference string) string {
	if same {
		return ""
	}
	return difference
}

func TestEveryFieldIsStoredOrDeclaredTransient(t *testing.T) {
	a := &auditor{stage: &stage{t: t}, set: map[string]bool{}}
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if !strings.HasPrefix(line, "  ") {
				a.play(strings.TrimSpace(line))
			}
		}
	}
	for _, kind := range []string{"owned", "strict"} {
		a.furnish(kind)
		a.outgrow()
	}

	for field, set := range a.set {
		if !set {
			t.Errorf("no story sets %s, so nothing shows that it is stored; add one, or declare it transient", field)
		}
	}
	for field := range transient {
		if !a.set[field] {
			t.Errorf("%s is declared transient, but there is no such field", field)
		}
	}
}

func (a *auditor) cast() (state.Human, state.Agent) {
	human, noHuman := a.room.Human(a.actor("olga").token)
	agent, noAgent := a.room.Agent(a.actor("bot").id, a.actor("bot").token)
	a.must(nil, errors.Join(noHuman, noAgent))
	return human, agent
}

func (a *auditor) must(_ any, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// furnish makes a Room with all that the scenarios cannot express.
func (a *auditor) furnish(kind string) {
	a.open(kind)
	a.rules.Apps = []room.CatalogApp{{ID: "board", Label: "Board"}}
	a.room = state.New("r", a.rules, rand.NewChaCha8([32]byte{}), a.now)
	if kind == "owned" {
		a.keys["owner"], a.keys["invite"] = a.room.Own()
	}
	a.play("olga enters owner", "bot joins invite", `olga collab-request {requestId:"task", targetParticipantId:$bot, summary:"x", clientKey:"k"}`,
		`olga invite-create {role:"viewer", oneUse:true, clientKey:"i"}`, `bot card {requestId:"card", taskRequestId:"task"}`,
		`bot ask {requestId:"form", text:"x", fields:[{id:"n", type:"number"}]}`)
	olga, bot := a.cast()
	a.must(olga.Attach(room.Upload{FileName: "a.txt", MimeType: "text/plain", Data: []byte("text"), ClientKey: "file"}))
	a.must(bot.PublishSurface("image/png", []byte{0x89, 'P', 'N', 'G'}))
	a.must(bot.SetHost(room.RuntimeHost{ID: strings.Repeat("h", 32), Capabilities: []room.Descriptor{{CapabilityID: "lamp", Title: "Lamp", Version: "1", Observe: true, Actions: []room.Action{}}}}))
	a.check("files")
	for revision := range int64(2) {
		a.must(bot.PublishLiveView("task", room.LiveView{SurfaceID: "s", Revision: revision + 1, Data: map[string]any{"n": 1.5}}))
		published, err := bot.PublishApp("task", room.Bundle{HTML: fmt.Sprint("<p>", revision), InitialState: []byte(`{}`)})
		a.must(nil, err)
		a.check("outputs")
		for _, id := range []string{published.Publication.AppInstanceID, a.rules.Apps[0].InstanceID("r")} {
			a.play(fmt.Sprintf(`olga %s {appInstanceId:%q, expectedRevision:%d, state:{a:"<b>"}}`, room.FrameAppState, id, revision))
		}
	}
}

// outgrow sends more than the Room keeps, then checks that nothing of what it
// let go is left on disk.
func (a *auditor) outgrow() {
	olga, _ := a.cast()
	for i := range 5200 {
		a.must(nil, olga.Apply(roomtest.Frame{Type: room.FrameChat, Text: "hello", ClientKey: fmt.Sprint(i)}.Decoded()).Err)
		if i%40 == 0 {
			a.must(olga.Attach(room.Upload{FileName: "a.txt", MimeType: "text/plain", Data: []byte("text")}))
		}
		if a.disk.save(a.room); i%1700 == 0 {
			a.check("many messages")
		}
	}
	inChat := len(olga.State(room.Query{Scope: room.RoomScope}).Events)
	_, bot := a.cast()
	for i := range 257 { // the first of these outgrows its share, and then makes way
		id := send(a.t, olga, roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: bot.ID, Summary: "x"}).RequestID
		a.must(bot.Collab(room.Completed, room.CollabArgs{RequestID: id, Summary: "x"}))
		if i == 0 && !a.rules.OneRecord {
			for range 5000 {
				a.must(bot.SendText(room.TextArgs{Text: "x", TaskRequestID: id}))
			}
			a.check("a long Task")
		}
	}
	a.check("many Tasks")
	const openCards = 2 // each ends with an event
	kept := len(olga.State(room.Query{}).Events)
	a.play("bot leaves", "olga leave")
	records := map[string]int{}
	for key := range a.disk {
		kind, _, _ := strings.Cut(key, "/")
		records[kind]++
	}
	if inChat > 5000 || records["event"] > kept+openCards || records["file"] > 128 || records["receipt"]+records["card"]+records["snapshot"] > 0 {
		a.t.Errorf("records by kind: %v", records)
	}
}

func furnished(t *testing.T) *auditor {
	a := &auditor{stage: &stage{t: t}, set: map[string]bool{}}
	a.furnish("owned")
	return a
}

func TestWhatAMessageWritesDoesNotGrowWithTheRoom(t *testing.T) {
	a := furnished(t)
	say := func(n int) int {
		a.stage.play(fmt.Sprintf(`olga chat {text:"hello", taskRequestId:"task", clientKey:"%d"}`, n))
		return a.disk.save(a.room)
	}
	small := say(0)
	for n := range 5100 {
		if n < 200 {
			a.stage.play(`olga collab-request {targetParticipantId:$bot, summary:"x"}`)
		}
		olga, _ := a.cast()
		a.must(nil, olga.Apply(roomtest.Frame{Type: room.FrameChat, Text: "hello", ClientKey: fmt.Sprint("k", n)}.Decoded()).Err)
	}
	a.disk.save(a.room)
	// A full Room also notes what it has evicted.
	if full := say(1); full > 3*small {
		t.Errorf("a message writes %d bytes in a new Room, and %d in a full one", small, full)
	}
	a.stage.play("wait 10s")
	a.stage.play("olga sees")
	a.stage.play("bot beats")
	if idle := a.disk.save(a.room); idle > 0 {
		t.Errorf("reading and a heartbeat write %d bytes", idle)
	}
}

func TestNoKeyOrTokenIsStored(t *testing.T) {
	a := furnished(t)
	olga, _ := a.cast()
	_, token, _ := strings.Cut(a.actor("olga").token, ".")
	secrets := []string{a.keys["owner"], token, a.actor("bot").token, strings.Repeat("x", 32)}
	for _, invite := range olga.State(room.Query{}).Invites {
		secrets = append(secrets, invite.Key)
	}
	for key, value := range a.disk {
		for _, secret := range secrets {
			if strings.Contains(string(value), secret) {
				t.Errorf("%s holds the secret %q", key, secret)
			}
		}
	}
}

func TestARestoredRoomGivesEveryoneANewLeaseAndNoGrant(t *testing.T) {
	a := furnished(t)
	a.play(`olga meeting-notes-start {agentParticipantId:$bot}`)
	olga, _ := a.cast()
	before := olga.State(room.Query{})
	if !before.MeetingNotes.Active {
		t.Fatalf("no grant to lose:\n%s", &a.out)
	}

	a.now = a.now.AddDate(0, 0, 7)
	var err error
	a.room, err = a.disk.restore(a.stage)
	a.must(nil, err)
	a.room.Advance(a.now)
	olga, _ = a.cast()
	after := olga.State(room.Query{})
	if after.MeetingNotes.Active || len(after.Approvals) > 0 || len(after.Agents) > 0 || after.Version <= before.Version {
		t.Errorf("a week later, the Room is %+v", after)
	}
	if diff := cmp.Diff(before.Invites, after.Invites); diff != "" {
		t.Error(diff)
	}
}

func TestARoomWithADamagedRecordIsRefused(t *testing.T) {
	a := furnished(t)
	for key := range a.disk {
		damaged := maps.Clone(a.disk)
		damaged[key] = []byte(`[true]`)
		if _, err := damaged.restore(a.stage); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("with %s damaged: %v", key, err)
		}
	}
	a.rules = rules.New(true)
	if _, err := a.disk.restore(a.stage); !errors.Is(err, state.ErrOtherRules) {
		t.Errorf("under the hosted rules, which check no key: %v", err)
	}
}
