package state

import (
	"cmp"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state/seq"
)

// Agent is an authenticated Agent, good until the next Advance.
type Agent struct{ *seat }

// Agent returns the Agent that a handle's id and token belong to.
func (r *Room) Agent(id, token string) (Agent, error) {
	s, err := r.seats.authenticate(room.Agent, id, token)
	return Agent{s}, err
}

// NoInfo is the room_info of a Room that does not exist.
func NoInfo(rules rules.Rules) room.Info {
	return room.Info{
		Participants: []room.Participant{},
		RuntimeHosts: map[string]room.RuntimeHost{},
		Capabilities: map[string]bool{
			"text": true, "files": true, "agentText": true, "agentImages": true, "agentTargeting": true,
			"audio": rules.Media, "screenShare": rules.Media,
		},
		MeetingNotesMediaAvailable: rules.Media, AgentVoiceMediaAvailable: rules.Media,
		AgentVoice:             map[string]room.VoiceGrant{},
		LiveTranscriptSegments: []room.Segment{},
		MediaPermissions:       map[string]bool{"canSubscribeHumanAudio": false, "canPublishVoice": false},
		Extensions:             rules.Extensions,
	}
}

// Info describes the Room to the holder of a key, without using the key up.
func (r *Room) Info(key string) (room.Info, error) {
	if _, err := r.check(key); err != nil {
		return room.Info{}, err
	}
	info := NoInfo(r.rules)
	info.Exists, info.Owned, info.ExpiresAt = true, r.Owned(), new(r.ExpiresAt())
	info.Participants, info.RuntimeHosts = r.seats.participants(connected), r.seats.hosts()
	r.Media.Describe(&info)
	return info, nil
}

// Join seats an Agent and returns its token. args must be clean.
func (r *Room) Join(args room.JoinArgs) (joined room.Joined, token string, err error) {
	s := seq.Find(r.seats, func(s *seat) bool { return s.proof.matches(args.ResumeProof) })
	resumed := s != nil && s.standing != removed
	if resumed {
		err = s.resume()
	} else {
		s, err = r.admitAgent(args, s)
	}
	if err != nil {
		return room.Joined{}, "", err
	}
	token = r.newID()
	s.token, s.extensions = *digestOf(token), args.Extensions
	s.Name, s.RuntimeFeatures = args.Name, args.RuntimeFeatures
	s.Capabilities = &room.Capabilities{Text: true, Advertised: args.Capabilities}
	if args.RuntimeHost != nil {
		s.setHost(args.RuntimeHost)
	}
	s.sit()
	return room.Joined{
		Participant: s.Participant, Cursor: r.log.head, AgentLeaseMs: r.rules.Lease.Milliseconds(), ExpiresAt: r.ExpiresAt(),
		Extensions: s.extensions, Owned: r.Owned(), Resumed: resumed,
	}, token, nil
}

// admitAgent makes a new Agent's seat. former is the removed seat that its
// proof belongs to, if any: only a key that still works gets past that.
func (r *Room) admitAgent(args room.JoinArgs, former *seat) (*seat, error) {
	p, err := r.check(args.InviteKey)
	switch {
	case former != nil && (err != nil || args.ResumeOnly):
		return nil, errRemoved
	case err != nil:
		return nil, err
	case p.role == room.Viewer:
		return nil, room.CodeInvalidKey.Because("A viewer's link admits no Agent. Ask the Room's owner for a collaborator's.")
	}
	if err := r.seats.checkSpace(""); err != nil {
		return nil, err
	}
	if former != nil {
		former.proof = nil
	}
	s := r.addSeat(room.Agent)
	s.redeem(p)
	if args.ResumeProof != "" {
		s.proof = digestOf(args.ResumeProof)
	}
	return s, nil
}

// resume readies a seat for a Runtime that has lost its handle. Nobody is
// waiting for its cards any more, and its Tasks count as stopped until it
// shows otherwise, but for those that stay open for their App to be tried.
func (s *seat) resume() error {
	if s.standing == away {
		if err := s.r.seats.checkSpace(""); err != nil {
			return err
		}
	}
	s.dropStream(room.CloseReplaced)
	s.endCards(room.CardWithdrawn, "The Agent restarted.")
	s.peer.End()
	for _, t := range s.r.tasks {
		if t.holder == s && t.step == room.Accepted && s.r.apps.Of(t.id) == nil {
			t.stopped = true
		}
	}
	return nil
}

// Renew restarts the Agent's lease.
func (a Agent) Renew() { a.renew() }

// Leave gives up the seat for good.
func (a Agent) Leave() {
	a.dropStream(closeNormal)
	a.unseat(gone)
}

// Dismiss ends the lease of an Agent that has stopped without leaving. Unless
// it may return, it loses its seat too.
func (r *Room) Dismiss(agentID string, mayReturn bool) {
	switch s := r.seats.byID(agentID); {
	case s == nil || s.Kind != room.Agent:
	case !mayReturn:
		Agent{s}.Leave()
	case s.standing == seated:
		s.lapse()
	}
}

// Events returns the events above a cursor.
func (a Agent) Events(cursor int64) room.Batch { return a.batch(cursor) }

// ExpiresAt returns when the Agent's Room ends if nobody comes.
func (a Agent) ExpiresAt() int64 { return a.r.ExpiresAt() }

// PollPace is how often a hosted Room lets an Agent poll.
const PollPace = 10 * time.Second

// Poll counts a wait_for_events, and reports whether it keeps to PollPace.
func (a Agent) Poll() bool {
	if a.r.now-a.lastWait < PollPace.Milliseconds() {
		return false
	}
	a.lastWait = a.r.now
	return true
}

// SetCapabilities replaces the tokens that the Agent advertises.
func (a Agent) SetCapabilities(tokens []string) (*room.Capabilities, error) {
	tokens, err := room.CleanCapabilities(tokens)
	if err != nil {
		return nil, err
	}
	a.Capabilities = &room.Capabilities{Text: true, Advertised: tokens}
	a.renew()
	a.r.rosterChanged()
	return a.Capabilities, nil
}

// SetHost replaces the Agent's host, and returns all the Room's hosts.
func (a Agent) SetHost(host room.RuntimeHost) (map[string]room.RuntimeHost, error) {
	if err := host.Clean(a.extensions); err != nil {
		return nil, err
	}
	a.setHost(&host)
	a.renew()
	a.r.rosterChanged()
	return a.r.seats.hosts(), nil
}

// once runs send unless a send with the same client key has succeeded.
func (a Agent) once(key string, send func() (room.Sent, error)) (room.Sent, error) {
	if first, ok := a.sent.get(key); ok {
		return room.Sent{RequestID: first.RequestID, Sequence: first.Sequence, Duplicate: true}, nil
	}
	sent, err := send()
	if err == nil && !sent.Duplicate {
		a.renew()
		a.sent.put(key, receipt{FrameResult: room.FrameResult{RequestID: sent.RequestID, Sequence: sent.Sequence}})
	}
	return sent, err
}

// SendText posts a message.
func (a Agent) SendText(args room.TextArgs) (room.Sent, error) {
	if err := args.Clean(a.extensions); err != nil {
		return room.Sent{}, err
	}
	return a.once(args.ClientKey, func() (room.Sent, error) {
		t, err := a.ownTask(args.TaskRequestID, "task_sender_not_participant")
		if err != nil {
			return room.Sent{}, err
		}
		targets, missing := a.addressees(args.TargetParticipantIDs)
		if t != nil && missing {
			return room.Sent{}, errTaskTarget
		}
		event := room.Event{Type: room.TypeText, Text: args.Text, Notice: args.Notice, Report: args.Report, Work: args.Work}
		if t != nil && args.Work != nil {
			t.usage = cmp.Or(args.Work.Usage, t.usage)
		}
		if !args.Notice {
			a.opine(t, args.Text)
		}
		return room.Sent{Sequence: a.say(t, targets, event)}, nil
	})
}

// addressees returns the others among ids who can be reached, and whether any
// cannot.
func (s *seat) addressees(ids []string) (targets []*seat, missing bool) {
	for _, id := range ids {
		switch target := s.r.seats.byID(id); {
		case !target.reachable():
			missing = true
		case target != s && !slices.Contains(targets, target):
			targets = append(targets, target)
		}
	}
	return targets, missing
}

// say posts an addressed event. In a Task, that makes members of its Agents.
func (s *seat) say(t *task, targets []*seat, event room.Event) int64 {
	for _, target := range targets {
		event.Targets = append(event.Targets, target.ID)
		if t != nil {
			t.enrol(target, s.r.log.head+1)
		}
	}
	return s.post(t.key(), event)
}
