package state

import (
	"cmp"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

var errUnreachable = room.Refuse("task_agent_not_reachable", "The Agent is not connected, or did not answer. Try again when it is back.")

// stop returns the frame that ends a turn, putting an instruction first if
// there is one.
func stop(t *task, turn, instruction int64) *room.TaskControl {
	frame := &room.TaskControl{Type: room.FrameTaskControl, Control: room.Interrupt, TaskRequestID: t.key(), TurnSequence: turn}
	if instruction > 0 {
		frame.Control, frame.SteerInstructionSequence = room.Steer, instruction
	}
	return frame
}

// executor returns the Agent that a control frame concerns, and whether the
// turn that the frame names is still its current one.
func (h Human) executor(f interrupt) (t *task, s *seat, current bool, err error) {
	if t, err = h.anyTask(f.TaskRequestID); err != nil {
		return nil, nil, false, err
	}
	if f.TurnSequence <= 0 {
		return nil, nil, false, room.Refuse("invalid_task_turn", "turnSequence must name the turn to stop.")
	}
	if t == nil {
		s, current, err = h.roomExecutor(f)
		return nil, s, current, err
	}
	switch running := t.running(); {
	case len(running) > 1:
		return nil, nil, false, room.Refuse("task_execution_ambiguous", "Several Agents are working in this Task, so it is not clear which to stop.")
	case len(running) == 1:
		return t, running[0].seat, running[0].execution.CurrentTurnSequence == f.TurnSequence, nil
	case t.primary() == nil:
		return nil, nil, false, errUnreachable
	}
	return t, t.primary(), false, nil
}

// roomExecutor is executor for a turn in the Room conversation.
func (h Human) roomExecutor(f interrupt) (s *seat, current bool, err error) {
	inTurn := func(s *seat) bool { return s.activity[room.RoomScope].TurnSequence == f.TurnSequence }
	addressed := func(s *seat) bool {
		e := h.r.log.at(f.TurnSequence)
		return s.Kind == room.Agent && e != nil && slices.Contains(e.Targets, s.ID)
	}
	s = cmp.Or(h.r.seat(f.TargetParticipantID), seq.Find(h.r.seats, inTurn), seq.Find(h.r.seats, addressed))
	switch {
	case !h.r.rules.Offers(room.ExtRoomInterrupt):
		return nil, false, errUnknownTask
	case !s.reachable():
		return nil, false, errUnreachable
	case !s.extensions.Has(room.ExtRoomInterrupt):
		return nil, false, room.Refuse("task_agent_not_reachable", "This Agent can be interrupted only in a Task.")
	}
	return s, inTurn(s), nil
}

// interrupt stops a turn: of a Task, or with none of the Room conversation.
type interrupt struct {
	TaskRequestID, TargetParticipantID string
	TurnSequence                       int64
}

func (f interrupt) apply(h Human) (room.FrameResult, error) {
	t, s, current, err := h.executor(f)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case s.stream == nil, current && !s.control(stop(t, f.TurnSequence, 0)):
		return room.FrameResult{}, errUnreachable
	case !current:
		return room.FrameResult{Notice: room.NoticeTurnFinished, Message: "That turn had already ended."}, nil
	}
	return room.FrameResult{}, nil
}

// steer stores an instruction, then stops the turn so that it runs next.
type steer struct {
	interrupt
	Text string
}

func (f steer) apply(h Human) (room.FrameResult, error) {
	t, s, current, err := h.executor(f.interrupt)
	if err = cmp.Or(cleanText(&f.Text, "invalid_task_instruction"), err); err != nil {
		return room.FrameResult{}, err
	}
	result := room.FrameResult{Sequence: h.write(t, []*seat{s}, room.Event{Text: f.Text})}
	switch {
	case s.stream == nil, current && !s.control(stop(t, f.TurnSequence, result.Sequence)):
		result.Notice, result.Message = room.NoticeQueuedNoInterrupt, "The Agent could not be interrupted. Your message is queued."
	case !current:
		result.Notice, result.Message = room.NoticeQueuedTurnFinished, "That turn had already ended. Your message is queued."
	}
	return result, nil
}
