// Package room holds what both sides of the Room protocol agree on: wire
// types, limits and validation. It does no I/O.
//
// The base protocol is that of the hosted Free4Chat service. A field or type
// whose comment names an Extension exists only where that was negotiated.
//
// Times are Unix milliseconds. String limits count UTF-16 code units (see
// Length). An optional field is left out when unset, never sent as null.
package room

import "slices"

// HostedEndpoint is the MCP endpoint of the hosted service.
const HostedEndpoint = "https://www.free4.chat/mcp"

// Routes on the MCP endpoint's scheme and host. Each takes the Header values
// below, and all but the first two and the last are POSTs of JSON.
const (
	PathMCP        = "/mcp"
	PathEvents     = "/api/room/agent-events"         // WebSocket: ServerFrame in; Heartbeat and SessionResult out
	PathPermission = "/api/room/permissions/request"  // PermissionRequest, gives Posted
	PathActivity   = "/api/room/agent-activity"       // Activity
	PathExecution  = "/api/room/agent-task-execution" // Execution

	PathWithdraw  = "/api/room/cards/withdraw"    // Withdrawal (ExtReview, ExtQuestions)
	PathQuestion  = "/api/room/questions/request" // QuestionRequest, gives Posted (ExtQuestions)
	PathProgress  = "/api/room/agent-progress"    // Progress (ExtProgress)
	PathAgentInfo = "/api/room/agent-info"        // AgentInfo (ExtAgentInfo)

	PathChange         = "/api/room/changes/report"   // ChangeReport, gives ChangeReceipt (ExtChanges)
	PathChangeWithdraw = "/api/room/changes/withdraw" // ChangeWithdrawal (ExtChanges)
	PathChangeComment  = "/api/room/changes/comment"  // ChangeComment (ExtChanges)
	PathWorkplace      = "/api/room/agent-workplace"  // Workplace (ExtChanges)
	PathPatches        = "/api/room/patches/"         // and a Digest: PUT or GET of its bytes (ExtChanges)
)

// Headers of the private routes.
const (
	HeaderRoom        = "X-Room-Id"
	HeaderParticipant = "X-Room-Participant-Id"
	HeaderToken       = "X-Room-Participant-Token"
	HeaderCursor      = "X-Room-Cursor"
)

// Extension names something our server offers beyond the hosted protocol.
// A Runtime asks for extensions when it joins, and the result lists those
// granted. Neither side uses any other.
type Extension string

// The extensions.
const (
	// ExtRoles gives owned Rooms, invite keys, and a Role on every Human.
	ExtRoles Extension = "roles"
	// ExtReview gives permission cards that carry a whole Review, last longer,
	// can be withdrawn, and can be answered with line comments.
	ExtReview Extension = "review"
	// ExtQuestions gives question cards.
	ExtQuestions Extension = "questions"
	// ExtProgress shows a running turn's reply, plan and tool activity.
	ExtProgress Extension = "progress"
	// ExtTasks keeps Tasks apart from message retention, lets each collab kind
	// be sent again so that a Task can return to Working, and gives long
	// messages, notices and a Report.
	ExtTasks Extension = "tasks"
	// ExtClientKey makes a send with a known client key a duplicate.
	ExtClientKey Extension = "client-key"
	// ExtResume seats a Runtime as the same participant again.
	ExtResume Extension = "resume"
	// ExtRoomInterrupt lets a TaskControl with no Task interrupt the Room-scope
	// turn that the Agent's Activity names.
	ExtRoomInterrupt Extension = "room-interrupt"
	// ExtAgentInfo shows an Agent's AgentInfo and lets approvers change modes.
	ExtAgentInfo Extension = "agent-info"
	// ExtAdapters lets a host offer several capabilities, and has the server
	// relay the calls of a Human who has no data channel.
	ExtAdapters Extension = "adapters"
	// ExtOutcomes gives a Task a Result, a turn its Work, a Report for any
	// Harness, the control Cancel, the name of whoever stops a turn, and a
	// HandOver.
	ExtOutcomes Extension = "outcomes"
	// ExtChanges shows Changes for review, carries the decisions on them, and
	// says where an Agent works.
	ExtChanges Extension = "changes"
)

// Extensions is a set of extensions.
type Extensions []Extension

// AllExtensions returns every extension that this build speaks.
func AllExtensions() Extensions {
	return Extensions{
		ExtRoles, ExtReview, ExtQuestions, ExtProgress, ExtTasks,
		ExtClientKey, ExtResume, ExtRoomInterrupt, ExtAgentInfo, ExtAdapters, ExtOutcomes, ExtChanges,
	}
}

// Has reports whether e is in the set.
func (x Extensions) Has(e Extension) bool { return slices.Contains(x, e) }
