package room

import "fmt"

// Code is a refusal as the protocol spells it. It is an error, so that either
// side can test for one with errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// Because returns c as a *Refusal, with a sentence for a person.
func (c Code) Because(format string, args ...any) error {
	return &Refusal{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Refuse is Because for a code that no caller branches on.
func Refuse(code Code, format string, args ...any) error { return code.Because(format, args...) }

// The codes that a Runtime acts on.
const (
	CodeInvalidHandle      Code = "invalid_participant_handle"
	CodeUnauthorized       Code = "unauthorized"
	CodeRoomExpired        Code = "room_expired"
	CodeAlreadyLeft        Code = "already_left"
	CodeRateLimited        Code = "rate_limited"
	CodeIngressRateLimited Code = "mcp_ingress_rate_limited"
	CodeWaitRateLimited    Code = "wait_rate_limited"
	CodeInvalidRequest     Code = "invalid_request"
	// CodeRoomUnavailable is what a hosted Room folds most refusals into,
	// lasting ones too.
	CodeRoomUnavailable Code = "room_unavailable"

	CodeUnknownTask           Code = "unknown_task_request"
	CodeUnknownRequest        Code = "unknown_request"
	CodeAgentDisconnected     Code = "agent_disconnected"
	CodeTaskTargetNotInRoom   Code = "task_target_not_in_room"
	CodeAttachmentUnavailable Code = "attachment_unavailable"
	CodePermissionClosed      Code = "permission_request_closed"

	// CodeKeyRequired and CodeInvalidKey refuse entry to an owned Room, and
	// CodeRemoved refuses a participant whom its owner removed (ExtRoles).
	CodeKeyRequired Code = "key_required"
	CodeInvalidKey  Code = "invalid_key"
	CodeRemoved     Code = "removed"
	// CodeForbidden refuses what a Human's role does not allow.
	CodeForbidden Code = "forbidden"
	// CodeOverBudget refuses what a Room or its server has no space for.
	CodeOverBudget Code = "room_state_budget_exceeded"
	// CodeHandedOver refuses the report of a Change that another now continues.
	CodeHandedOver Code = "change_handed_over"
	// CodeUnknownChange and CodeStaleChange refuse what names a Change that the
	// Room does not have, or a revision that is not the latest.
	CodeUnknownChange Code = "unknown_change"
	CodeStaleChange   Code = "stale_change"
	// CodeServerClosing comes from our server as it stops. It may start again.
	CodeServerClosing Code = "server_closing"
)
