package state

import (
	"time"

	"free4chat-agent/room"
)

const callTimeout = 20 * time.Second

// Call is the outcome of a Human's frame. One that is not Done waits for an
// Agent, and the Room's Version rises when it ends.
type Call struct {
	Done   bool
	Result room.FrameResult
	Err    error

	human    Human
	request  taskRequest // of a list, only the two ids
	control  *room.SessionControl
	deadline int64
}

func refused(err error) *Call { return &Call{Done: true, Err: err} }

// sessionList asks an Agent for its Harness's sessions.
type sessionList struct{ TargetParticipantID, ProjectToken, PageToken, RequestID string }

func (f sessionList) ask(h Human) *Call {
	control := &room.SessionControl{Operation: room.OpList, ProjectToken: f.ProjectToken, PageToken: f.PageToken}
	return h.askAgent(control, taskRequest{RequestID: f.RequestID, TargetParticipantID: f.TargetParticipantID})
}

// sessionStart has an Agent prepare a session, and then starts a Task in it.
type sessionStart struct {
	taskRequest
	SessionToken, ProjectToken, ModeID string
	ConfigOptions                      map[string]string
}

func (f sessionStart) ask(h Human) *Call {
	control := &room.SessionControl{
		Operation: room.OpPrepare, SessionToken: f.SessionToken, ProjectToken: f.ProjectToken, ModeID: f.ModeID, ConfigOptions: f.ConfigOptions,
	}
	return h.askAgent(control, f.taskRequest)
}

func (h Human) askAgent(control *room.SessionControl, request taskRequest) *Call {
	agent, err := h.r.seats.agent(request.TargetParticipantID)
	switch {
	case err != nil:
		return refused(err)
	case !agent.RuntimeFeatures.TaskSessionContinuation:
		return refused(sessionRefusal("session_continuation_unsupported"))
	case agent.call != nil && agent.call.human == h && h.clientKey != "":
		return agent.call
	case agent.call != nil:
		return refused(room.Refuse("task_session_busy", "The Agent is answering another request for its sessions. Try again in a moment."))
	case !validChoices(control):
		return refused(sessionRefusal("invalid_session_control"))
	}
	control.Type, control.RequestID, control.HumanParticipantID = room.FrameSessionControl, h.r.newID(), h.ID
	if control.Operation == room.OpPrepare {
		args, _, err := request.check(h)
		if err != nil {
			return refused(err)
		}
		request.RequestID, control.TaskRequestID = args.RequestID, args.RequestID
	}
	if !agent.control(control) {
		return refused(errUnreachable)
	}
	agent.call = &Call{human: h, request: request, control: control, deadline: h.r.now + callTimeout.Milliseconds()}
	return agent.call
}

func validChoices(c *room.SessionControl) bool {
	const maxChoice, maxOptions = 512, 16
	ok := len(c.ConfigOptions) <= maxOptions && (c.ModeID == "" || room.IsLabel(c.ModeID, maxChoice))
	for _, token := range []string{c.SessionToken, c.ProjectToken, c.PageToken} {
		ok = ok && (token == "" || room.IsToken(token))
	}
	for id, value := range c.ConfigOptions {
		ok = ok && room.IsLabel(id, maxChoice) && room.IsLabel(value, maxChoice)
	}
	return ok && (c.Operation == room.OpList || (c.SessionToken == "") != (c.ProjectToken == ""))
}

// SessionResult takes an Agent's answer. A late or unmatched one is dropped.
func (st *Stream) SessionResult(answer room.SessionResult) {
	s := st.seat
	c := s.call
	if st.Closed() || c == nil || c.control.RequestID != answer.RequestID || c.control.Operation != answer.Operation {
		return
	}
	s.endCall()
	result := room.FrameResult{OK: true, Type: room.FrameSessionList + "-result", RequestID: c.request.RequestID}
	switch {
	case !answer.OK:
		c.Err = sessionRefusal(answer.Error)
	case c.human.standing > away || !c.human.CanApprove():
		c.Err = room.Refuse("task_session_not_pending", "You can no longer do this.")
	case answer.Operation == room.OpList:
		c.Err = answer.Clean()
		result.Sessions, result.Projects, result.Controls = answer.Sessions, answer.Projects, answer.Controls
		result.NextPageToken, result.HasMore = answer.NextPageToken, answer.HasMore
	default:
		result, c.Err = c.request.apply(c.human)
		result.Type = room.FrameSessionStart + "-result"
		result = c.human.finish(result, c.Err).Result
	}
	if c.Err == nil {
		c.Result = result
	} else if answer.OK {
		s.cancel(c)
	}
}

func (s *seat) endCall() {
	s.call.Done, s.call = true, nil
	s.r.version++
}

// abandonCall gives up on an answer from the Agent s.
func (s *seat) abandonCall() {
	c := s.call
	c.Err = errUnreachable
	s.endCall()
	s.cancel(c)
}

// cancel releases what the Agent may have reserved for a Task that will not start.
func (s *seat) cancel(c *Call) {
	if c.control.Operation == room.OpPrepare {
		s.control(&room.SessionControl{
			Type: room.FrameSessionControl, Operation: room.OpCancel, RequestID: s.r.newID(),
			HumanParticipantID: c.human.ID, TaskRequestID: c.control.TaskRequestID,
		})
	}
}

func sessionRefusal(code room.Code) error {
	switch code {
	case "session_continuation_unsupported":
		return code.Because("This Agent cannot continue sessions. Start a plain Task.")
	case "invalid_session_control":
		return code.Because("Choose either a session or a project from the Agent's list.")
	case "session_control_busy":
		return code.Because("The Agent is busy with its sessions. Try again in a moment.")
	case "session_selection_expired":
		return code.Because("That list is out of date. List the sessions again.")
	case "task_project_unavailable":
		return code.Because("That project is no longer there. Choose another.")
	case "task_harness_control_unavailable":
		return code.Because("The Harness does not offer that mode or setting. Choose another.")
	}
	return room.Refuse("session_continuation_unavailable", "The Agent could not reach its sessions. Start a plain Task, or try again.")
}
