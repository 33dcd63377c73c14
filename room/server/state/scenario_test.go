package state_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state"
)

var update = flag.Bool("update", false, "rewrite the expected lines of the scenarios")

// TestScenarios plays each file of testdata. A line is one step, and the
// indented lines under it are what the step caused:
//
//	room owned|ownerless|strict
//	wait DURATION
//	NAME enters [KEY]             a person; again, with their token
//	NAME joins [KEY] [plain]      an Agent; again, with its proof; plain asks for no extension
//	NAME drops|connects|leaves    an Agent's stream, or its seat
//	NAME VERB {json}              a Human's frame of that type, or an Agent's call
//	NAME subscribes               a Human, to pushes
//	NAME sees                     a Human's roster and invites
//	NAME host|segment {json}      an Agent's host, or an utterance that it heard
//	NAME change {json}            an Agent's report, with the patch that its digest names
//	NAME reviews                  a Human's Changes and workplaces
//
// In JSON, #NAME is the digest of one of the patches, keys need no quotes and
// $NAME is an id. Keys are owner, invite, agents, and after an invite was made or
// replaced, new.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &stage{t: t}
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
					s.play(strings.TrimSpace(line))
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(s.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), s.out.String()); diff != "" {
				t.Errorf("(-want +got; -update accepts)\n%s", diff)
			}
		})
	}
}

// stage is a Room and everyone around it.
type stage struct {
	t      testing.TB
	room   *state.Room
	rules  rules.Rules
	now    time.Time
	keys   map[string]string
	actors []*actor
	calls  []*state.Call
	tasks  map[string]string
	out    strings.Builder
}

type actor struct {
	name, id, token string
	human           bool
	stream          *state.Stream
	cursor          int64
	control         string // the id of the last session control
	grants          string // as last shown
}

func (s *stage) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	for _, a := range slices.Backward(s.actors) {
		if a.id != "" {
			line = strings.ReplaceAll(line, a.id, "$"+a.name)
		}
	}
	s.out.WriteString("  " + line + "\n")
}

func (s *stage) failed(err error) bool {
	if refusal, ok := errors.AsType[*room.Refusal](err); ok {
		s.say("refused: %s: %s", refusal.Code, refusal.Message)
	} else if err != nil {
		s.t.Fatalf("an error with no sentence: %v", err)
	}
	return err != nil
}

func (s *stage) play(line string) {
	if line == "" || line[0] == '#' {
		return
	}
	words, body, _ := strings.Cut(line, "{")
	switch args := append(strings.Fields(words), "", ""); args[0] {
	case "room":
		s.open(args[1])
	case "wait":
		d, err := time.ParseDuration(args[1])
		s.failed(err)
		s.now = s.now.Add(d)
		if s.room.Advance(s.now); s.room.Expired() {
			s.say("the Room has expired")
			return
		}
	default:
		s.act(s.actor(args[0]), args[1], args[2:], body)
	}
	s.deliver()
}

func (s *stage) open(kind string) {
	s.now, s.rules = time.UnixMilli(1_800_000_000_000), rules.New(kind == "strict")
	s.rules.Media = true
	s.room = state.New("r", s.rules, rand.NewChaCha8([32]byte{}), s.now)
	s.keys, s.tasks, s.actors = map[string]string{"wrong": "0123456789abcdef"}, map[string]string{}, nil
	if kind == "owned" {
		s.keys["owner"], s.keys["invite"] = s.room.Own()
		link, err := s.room.FindInvite(s.keys["owner"], room.Terms{Role: room.Collaborator, ForAgents: true})
		s.failed(err)
		s.keys["agents"] = link.Key
	}
}

func (s *stage) actor(name string) *actor {
	if i := slices.IndexFunc(s.actors, func(a *actor) bool { return a.name == name }); i >= 0 {
		return s.actors[i]
	}
	s.actors = append(s.actors, &actor{name: name})
	return s.actors[len(s.actors)-1]
}

var (
	bareKey   = regexp.MustCompile(`([{,]\s*)(\w+):`)
	reference = regexp.MustCompile(`\$\w+`)
	patchName = regexp.MustCompile(`#\w+`)
)

func parse[T any](s *stage, body string) (v T) {
	if body == "" {
		return v
	}
	body = reference.ReplaceAllStringFunc(bareKey.ReplaceAllString("{"+body, `$1"$2":`), func(ref string) string {
		return strconv.Quote(s.actor(ref[1:]).id)
	})
	body = patchName.ReplaceAllStringFunc(body, func(name string) string { return strconv.Quote(room.Digest([]byte(patches[name[1:]]))) })
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); err != nil {
		s.t.Fatalf("%s: %v", body, err)
	}
	return v
}

func (s *stage) act(a *actor, verb string, args []string, body string) {
	switch {
	case verb == "enters":
		if seat, err := s.room.Enter(room.Entry{Name: a.name, Key: s.keys[args[0]]}, a.token); !s.failed(err) {
			s.say("%s%s", seat.Role, map[bool]string{true: ", as before"}[seat.ParticipantID == a.id])
			a.id, a.token, a.human = seat.ParticipantID, seat.Token, true
		}
	case verb == "joins":
		s.join(a, s.keys[args[0]], slices.Contains(args, "plain"))
	case a.human:
		if h, err := s.room.Human(a.token); !s.failed(err) {
			s.frame(h, verb, body)
		}
	default:
		if agent, err := s.room.Agent(a.id, a.token); !s.failed(err) {
			s.failed(s.call(a, agent, verb, body))
		}
	}
}

func (s *stage) join(a *actor, key string, plain bool) {
	args := room.JoinArgs{Name: a.name, InviteKey: key, ResumeProof: fmt.Sprintf("%32s", a.name) + strings.Repeat("x", 32)}
	if !plain {
		args.Extensions, args.RuntimeFeatures.TaskSessionContinuation = room.AllExtensions(), true
	}
	s.failed(args.Clean(s.rules.Extensions))
	joined, token, err := s.room.Join(args)
	if s.failed(err) {
		return
	}
	if joined.Resumed {
		s.say("resumed")
	} else {
		a.cursor = joined.Cursor
	}
	a.id, a.token, a.human = joined.Participant.ID, token, false
	s.act(a, "connects", nil, "")
}

func (s *stage) frame(h state.Human, verb, body string) {
	if verb == "reviews" {
		s.showChanges(h.State(room.Query{}))
		return
	}
	if verb == "subscribes" {
		h.Subscribe(&push.Device{Signer: h.Signer()})
		return
	}
	if verb == "sees" {
		view := h.State(room.Query{})
		for _, p := range slices.Concat(view.Participants, view.Away) {
			s.say("%s", strings.Join(strings.Fields(fmt.Sprint(p.Name, " ", p.Role, map[bool]string{false: " (away)"}[p.Connected])), " "))
		}
		for _, invite := range view.Invites {
			s.say("invite: %s", map[bool]any{false: invite.Role, true: "Agents"}[invite.ForAgents])
		}
		return
	}
	frame, before := parse[roomtest.Frame](s, body), h.State(room.Query{}).Invites
	if frame.Type = verb; verb == room.FrameInviteRevoke {
		frame.InviteID = before[0].ID
	}
	call := h.Apply(frame.Decoded())
	for _, invite := range h.State(room.Query{}).Invites {
		if !slices.Contains(before, invite) {
			s.keys["new"] = invite.Key
		}
	}
	s.calls = append(s.calls, call)
}

func (s *stage) call(a *actor, agent state.Agent, verb, body string) (err error) {
	var sent room.Sent
	var posted room.Posted
	switch verb {
	case "connects":
		a.stream = agent.Connect(a.cursor)
	case "drops":
		a.stream.Disconnect()
		a.stream = nil
	case "leaves":
		agent.Leave()
	case "beats":
		a.stream.Heartbeat(parse[room.Heartbeat](s, body).Cursor)
	case "text":
		sent, err = agent.SendText(parse[room.TextArgs](s, body))
	case "card":
		request := parse[room.PermissionRequest](s, body)
		request.ToolCall.Title = "Edit a.go"
		if request.Options == nil {
			request.Options = []room.Option{{OptionID: "y", Name: "Allow", Kind: room.AllowOnce}, {OptionID: "n", Name: "Reject", Kind: room.RejectOnce}}
		}
		posted, err = agent.RequestPermission(request)
	case "ask":
		posted, err = agent.Ask(parse[room.QuestionRequest](s, body))
	case "withdraw":
		err = agent.Withdraw(parse[room.Withdrawal](s, body))
	case "execution":
		err = agent.SetExecution(parse[room.Execution](s, body))
	case "activity":
		_, err = agent.SetActivity(parse[room.Activity](s, body))
	case "info":
		err = agent.SetInfo(parse[room.AgentInfo](s, body))
	case "change", "unchange", "comment", "workplace", "patch":
		err = s.report(agent, verb, body)
	case "host":
		_, err = agent.SetHost(parse[room.RuntimeHost](s, body))
	case "segment":
		err = s.appendSegment(agent, parse[room.SegmentAppend](s, body))
	case "session":
		result := parse[room.SessionResult](s, body)
		result.RequestID = a.control
		a.stream.SessionResult(result)
	default:
		sent, err = agent.Collab(room.CollabKind(verb), parse[room.CollabArgs](s, body))
	}
	if sent.Duplicate || posted.Duplicate {
		s.say("a duplicate of %d", sent.Sequence+posted.Sequence)
	}
	return err
}

// deliver reports whatever the last step left owing.
func (s *stage) deliver() {
	s.calls = slices.DeleteFunc(s.calls, func(c *state.Call) bool {
		switch r := c.Result; {
		case !c.Done, s.failed(c.Err):
		case r.Duplicate:
			s.say("a duplicate of %d", r.Sequence)
		case r.Notice != "":
			s.say("notice: %s", r.Notice)
		case r.Type != "":
			s.say("%s with %d sessions", r.Type, len(r.Sessions))
		}
		return c.Done
	})
	for _, a := range s.actors {
		for a.stream != nil && a.stream.Pending() {
			s.receive(a)
		}
	}
	news := s.room.TakeNews()
	for _, alert := range news.Alerts {
		s.say("alert: %s from %s", alert.Kind, alert.Agent)
	}
	for _, p := range news.Pushes {
		s.say("push to %s: %s", p.ParticipantID, p.Title)
	}
	for _, task := range s.room.Tasks() {
		facts := []string{string(task.State), string(task.Outcome), map[bool]string{true: "verified"}[task.Verified], task.Cause}
		if standing := strings.Join(slices.DeleteFunc(facts, func(f string) bool { return f == "" }), ", "); s.tasks[task.RequestID] != standing {
			s.tasks[task.RequestID] = standing
			s.say("%s is %s", task.RequestID, standing)
		}
	}
}

func (s *stage) receive(a *actor) {
	frame, code := a.stream.Next()
	switch f := frame.(type) {
	case nil:
		s.say("to %s: close %d", a.name, code)
		a.stream = nil
	case *room.Batch:
		a.cursor = f.Cursor
		s.showGrants(a, f.MediaState)
		for _, e := range f.Events {
			marks := map[bool]string{true: " (addressed)"}[e.Addressed] + map[bool]string{true: " (review)"}[e.ReviewOf != ""]
			s.say("to %s: %d %s in %s: %s%s", a.name, e.Sequence, e.Participant.Name, room.Scope(room.TaskID(e.ScopeID)), roomtest.Gist(e), marks)
			s.showChangeMarks(e)
		}
	case *room.TaskControl:
		s.say("to %s: %s turn %d of %s, first %d", a.name, f.Control, f.TurnSequence, room.Scope(f.TaskRequestID), f.SteerInstructionSequence)
		if f.HandedTo != "" {
			s.say("  as it is handed to %s", f.HandedTo)
		}
	case *room.SessionControl:
		a.control = f.RequestID
		s.say("to %s: %s", a.name, strings.TrimSpace(f.Operation+" "+f.TaskRequestID))
	}
}
