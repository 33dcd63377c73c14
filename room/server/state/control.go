package state

import (
	"cmp"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

var errUnreachable = room.Refuse("task_agent_not_reachable", "The Agent is not connected, or did not answer. Try again when it is back.")

// stop sends an Agent a control, and reports whether it could. With an
// instruction, that runs next.
func (h Human) stop(s *seat, t *task, control string, turn, instruction int64) bool {
	frame := &room.TaskControl{Type: room.FrameTaskControl, Control: control, TaskRequestID: t.key(), TurnSequence: turn, SteerInstructionSequence: instruction}
	if s.extensions.Has(room.ExtOutcomes) {
		if frame.By = h.Name; control == room.Cancel && t.holder != s {
			frame.HandedTo = t.holder.Name
		}
	}
	return s.control(frame)
}

// cancel drops what waits in a Task that has no turn running.
func (h Human) cancel(t *task) (room.FrameResult, error) {
	switch {
	case !t.holder.extensions.Has(room.ExtOutcomes):
		return room.FrameResult{}, room.Refuse("invalid_task_turn", "This Agent cannot cancel a Task before its turn. Interrupt it once it has begun.")
	case t.holder.stream != nil && !t.queued():
		return room.FrameResult{Notice: room.NoticeTurnFinished, Message: "Nothing is queued in that Task any more."}, nil
	case !h.stop(t.holder, t, room.Cancel, t.last, 0):
		return room.FrameResult{}, errUnreachable
	}
	return room.FrameResult{}, nil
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
	s = cmp.Or(h.r.seats.byID(f.TargetParticipantID), seq.Find(h.r.seats, inTurn), seq.Find(h.r.seats, addressed))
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

// interrupt stops a turn: of a Task, or with none of the Room conversation. With no
// TurnSequence it cancels a queued Task.
type interrupt struct {
	TaskRequestID, TargetParticipantID string
	TurnSequence                       int64
}

func (f interrupt) apply(h Human) (room.FrameResult, error) {
	if t := h.r.task(f.TaskRequestID); t != nil && f.TurnSequence == 0 && len(t.running()) == 0 {
		return h.cancel(t)
	}
	t, s, current, err := h.executor(f)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case s.stream == nil, current && !h.stop(s, t, room.Interrupt, f.TurnSequence, 0):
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
	case s.stream == nil, current && !h.stop(s, t, room.Steer, f.TurnSequence, result.Sequence):
		result.Notice, result.Message = room.NoticeQueuedNoInterrupt, "The Agent could not be interrupted. Your message is queued."
	case !current:
		result.Notice, result.Message = room.NoticeQueuedTurnFinished, "That turn had already ended. Your message is queued."
	}
	return result, nil
}
