package room

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
)

// The tools and routes of Task outputs and Room Apps.
const (
	ToolPublishLiveView = "publish_live_view"
	ToolPublishApp      = "publish_generated_app"
	ToolAppRequest      = "room_app_request"

	PathAppRequest   = "/api/room/agent-app-request" // AppRequest, gives AppResult
	PathGeneratedApp = "/api/room/generated-app"     // a Human's GET with ?appInstanceId=, gives GeneratedApp
)

// Limits on what running Apps send.
const (
	MaxAppPayloadBytes = 16 << 10
	AppRequestTimeout  = 15 * time.Second

	// One person may write this much shared state in each AppStateWindow.
	AppStateWindow       = 10 * time.Second
	MaxAppStateWrites    = 40
	MaxAppStateWindowUse = 64 << 10
)

// FrameAppState is the frame by which a Human replaces an App's shared state. It
// reads the fields of AppWrite.
const FrameAppState = "generated-app-state-update"

// The frames by which an approver makes space for another output (ExtTasks).
const (
	FrameAppRemove  = "generated-app-remove" // AppInstanceID
	FrameViewRemove = "live-view-remove"     // TaskRequestID
)

// AppWrite replaces an App's shared state, if that is still at ExpectedRevision.
type AppWrite struct {
	AppInstanceID    string          `json:"appInstanceId,omitempty"`
	ExpectedRevision *int64          `json:"expectedRevision,omitempty"`
	State            json.RawMessage `json:"state,omitempty"`
}

// Outputs is the part of a State that lists Task outputs and Room Apps.
type Outputs struct {
	LiveViews     map[string]*LiveView   `json:"taskLiveViews"` // by Task
	GeneratedApps map[string]Publication `json:"generatedApps"` // by instance
	Catalog       []App                  `json:"roomApps"`
}

// GeneratedApp is all that there is of one.
type GeneratedApp struct {
	Publication Publication     `json:"publication"`
	Bundle      *Bundle         `json:"bundle"`
	State       json.RawMessage `json:"state"`
}

// CatalogApp is a Room App that a server offers in every Room.
type CatalogApp struct {
	ID             string
	Label          string
	ClipboardWrite bool
	Page           string // a whole HTML document
}

// InstanceID names the App in one Room, by a 32-bit FNV-1a hash of UTF-16 units.
func (a CatalogApp) InstanceID(roomID string) string {
	hash := uint32(2166136261)
	for _, unit := range utf16.Encode([]rune(roomID + ":" + a.ID)) {
		hash = (hash ^ uint32(unit)) * 16777619
	}
	return fmt.Sprintf("%s:%08x", a.ID, hash)
}

// App is a Room App in one Room. Agents are told of those that are open in
// some browser, since that is what answers them.
type App struct {
	AppInstanceID     string `json:"appInstanceId"`
	AppID             string `json:"appId"`
	Title             string `json:"title"`
	Source            string `json:"source"`
	Callable          bool   `json:"callable"`
	UnavailableReason Code   `json:"unavailableReason,omitempty"`
}

// IsAppInstanceID reports whether s can name an App in an AppRequest.
func IsAppInstanceID(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
	return s != "" && len(s) <= 96 && strings.Contains(letters, s[:1]) && strings.Trim(s, letters+":-") == ""
}

// AppRequest is an Agent's request to a Room App, which defines its Payload.
type AppRequest struct {
	AppInstanceID string          `json:"appInstanceId"`
	Payload       json.RawMessage `json:"payload"`
}

// Check refuses a request that no App could be given.
func (r AppRequest) Check() error {
	if !IsAppInstanceID(r.AppInstanceID) {
		return CodeInvalidRequest.Because("appInstanceId must be one that roomApps lists.")
	}
	code := CodeInvalidRequest
	if len(r.Payload) > MaxAppPayloadBytes {
		code = "request_too_large"
	}
	return CheckObject(r.Payload, MaxAppPayloadBytes, code, "The payload")
}

// AppResult is a Room App's answer.
type AppResult struct {
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result"`
}

// Types of an AppMessage from a page.
const (
	AppReady         = "ready" // the App has shaken hands; also the Room's answer
	AppUnready       = "unready"
	AppSendState     = "sendGeneratedState"
	AppSendReliable  = "sendReliable"
	AppSendRealtime  = "sendRealtime"
	AppSendTo        = "sendReliableTo"
	AppAgentResponse = "agentResponse"
)

// Types of an AppMessage to a page.
const (
	AppPeople        = "participants"
	AppSharedState   = "shared_state"
	AppStateResult   = "state_result"
	AppReliable      = "reliable"
	AppRealtime      = "realtime"
	AppUnicast       = "unicast"
	AppUnicastResult = "unicast_result"
	AppAgentRequest  = "agent_request"
	AppError         = "error"
)

// AppMessage passes between a Room and a page that has an App open. Most types
// are the App's own, which the page hands on. docs/dev/apps.md lists the
// fields of each.
type AppMessage struct {
	Type      string `json:"type"`
	RequestID string `json:"requestId,omitempty"`

	Self         *AppPerson  `json:"self,omitempty"`
	Participants []AppPerson `json:"participants,omitempty"`
	ReadOnly     bool        `json:"readOnly,omitempty"`

	Revision         *int64          `json:"revision,omitempty"`
	ExpectedRevision *int64          `json:"expectedRevision,omitempty"`
	State            json.RawMessage `json:"state,omitempty"`

	Source  string          `json:"sourceParticipantId,omitempty"`
	Target  string          `json:"targetParticipantId,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`

	Access *CapabilityAccess `json:"access,omitempty"`

	OK      *bool           `json:"ok,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   Code            `json:"error,omitempty"`
	Message string          `json:"message,omitempty"`
}

// AppPerson is all that an App learns of a participant.
type AppPerson struct {
	ID   string `json:"participantId"`
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}
