package state

import (
	"encoding/json"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/media"
)

// frames has the type of each frame, and the least role that may send it.
// Letting an Agent listen or speak is an approval; shutting it out is not.
var frames = map[string]frameRule{
	room.FrameHumanResync:        quiet(room.Viewer, resync.apply),
	room.FrameLeave:              quiet(room.Viewer, leave.apply),
	room.FrameChat:               on[chat](room.Collaborator),
	room.FrameAction:             on[action](room.Collaborator),
	room.FrameAppState:           quiet(room.Collaborator, appWrite.apply),
	room.FrameCollabRequest:      on[taskRequest](room.Collaborator),
	room.FrameCollabResponse:     on[taskResponse](room.Collaborator),
	room.FrameCollabResult:       on[taskResult](room.Collaborator),
	room.FrameHandOver:           on[handOver](room.Collaborator),
	room.FrameInterrupt:          on[interrupt](room.Collaborator),
	room.FrameInterruptAndSend:   on[steer](room.Collaborator),
	room.FrameQuestionResponse:   on[answer](room.Collaborator),
	room.FramePermissionResponse: on[decision](room.Approver),
	room.FrameRequestChanges:     on[changeRequest](room.Approver),
	room.FrameChangeDecide:       on[changeDecision](room.Approver),
	room.FrameComment:            quiet(room.Collaborator, comment),
	room.FrameOpinion:            on[opinionRequest](room.Collaborator),
	room.FrameResolve:            quiet(room.Collaborator, resolution.apply),
	room.FrameViewed:             quiet(room.Viewer, viewedMark.apply),
	room.FrameAppRemove:          quiet(room.Approver, appRemoval.apply),
	room.FrameViewRemove:         quiet(room.Approver, viewRemoval.apply),
	room.FrameSetMode:            on[setMode](room.Approver),
	room.FrameSessionList:        rule(room.Approver, sessionList.ask),
	room.FrameSessionStart:       rule(room.Approver, sessionStart.ask),
	room.FrameSetRole:            on[setRole](room.Owner),
	room.FrameRemove:             on[removal](room.Owner),
	room.FrameInviteCreate:       on[newInvite](room.Owner),
	room.FrameInviteRevoke:       quiet(room.Owner, revocation.apply),

	room.FrameTranscriptStart: onMedia[media.StartTranscript](room.Approver),
	room.FrameTranscriptStop:  onMedia[media.StopTranscript](room.Collaborator),
	room.FrameNotesStart:      onMedia[media.StartNotes](room.Approver),
	room.FrameNotesStop:       onMedia[media.StopNotes](room.Collaborator),
	room.FrameVoiceSet:        onMedia[media.SetVoice](room.Collaborator),
	room.FrameSpeaking:        quiet(room.Collaborator, speaking),
	room.FrameVoiceReady:      onMedia[media.VoiceReady](room.Viewer),
	room.FrameMute:            onMedia[media.Mute](room.Viewer),
	room.FrameUnpublish:       onMedia[media.Unpublish](room.Viewer),
	room.FrameHangUp:          onMedia[media.HangUp](room.Viewer),
	room.FrameDataReady:       onMedia[media.DataReady](room.Viewer),
}

type frameRule struct {
	least room.Role
	parse func([]byte) (func(Human) *Call, error)
}

func rule[F any](least room.Role, do func(F, Human) *Call) frameRule {
	return frameRule{least, func(data []byte) (func(Human) *Call, error) {
		var f F
		return func(h Human) *Call { return do(f, h) }, json.Unmarshal(data, &f)
	}}
}

// on is the rule of a frame that needs no answer from an Agent.
func on[F interface {
	apply(Human) (room.FrameResult, error)
}](least room.Role) frameRule {
	return rule(least, func(f F, h Human) *Call { return h.finish(f.apply(h)) })
}

// quiet is the rule of a frame whose result says nothing.
func quiet[F any](least room.Role, do func(F, Human) error) frameRule {
	return rule(least, func(f F, h Human) *Call { return h.finish(room.FrameResult{}, do(f, h)) })
}

// onMedia is the rule of a frame that makes no event, but that everyone is told of.
func onMedia[F interface{ Apply(*media.Peer) error }](least room.Role) frameRule {
	return quiet(least, func(f F, h Human) error {
		err := f.Apply(h.peer)
		if err == nil {
			h.r.rosterChanged()
		}
		return err
	})
}

// speaking is too frequent to tell everyone of.
func speaking(f media.Speaking, h Human) error { return f.Apply(h.peer) }

// Frame is one thing that a Human does.
type Frame struct {
	Type, ClientKey string
	do              func(Human) *Call
}

// UnmarshalJSON reads the fields that the frame's type has.
func (f *Frame) UnmarshalJSON(data []byte) error {
	var head struct{ Type, ClientKey string }
	err := json.Unmarshal(data, &head)
	if rule, known := frames[head.Type]; known && err == nil {
		f.do, err = rule.parse(data)
	}
	f.Type, f.ClientKey = head.Type, head.ClientKey
	return err
}

// Apply does what a frame asks. The Call is done at once, unless it needs an
// answer from an Agent.
func (h Human) Apply(f Frame) *Call {
	if err := room.Trim(&f.ClientKey, 0, room.MaxClientKey, room.CodeInvalidRequest, "clientKey"); err != nil {
		return refused(err)
	}
	if first, ok := h.sent.get(f.ClientKey); ok {
		return &Call{Done: true, Result: h.replay(first.FrameResult)}
	}
	if f.do == nil {
		return refused(room.Refuse("unknown_frame", "There is no frame of type %q.", room.Cut(f.Type, 40)))
	}
	if err := h.may(frames[f.Type].least); err != nil {
		return refused(err)
	}
	h.clientKey = f.ClientKey
	return f.do(h)
}

// finish ends a frame, and keeps its result under its client key, less any secret.
func (h Human) finish(result room.FrameResult, err error) *Call {
	if err != nil {
		return refused(err)
	}
	result.OK = true
	kept := result
	if result.Invite != nil {
		kept.Invite = new(*result.Invite)
		kept.Invite.Key = ""
	}
	h.sent.put(h.clientKey, receipt{FrameResult: kept})
	return &Call{Done: true, Result: result}
}

func (h Human) replay(result room.FrameResult) room.FrameResult {
	result.Duplicate = true
	if result.Invite != nil {
		result.Invite = new(*result.Invite)
		result.Invite.Key = deriveKey(h.ownerKey(), result.Invite.ID)
	}
	return result
}
