package room

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Limits of a call from an App to a capability.
const (
	MaxCallBytes     = 16 << 10 // of a LaneMessage, either way
	MaxCallRequestID = 64

	maxSafeDepth   = 4
	maxSafeEntries = 32
	maxSafeKey     = 64
	maxSafeString  = 4096
)

// Fixed values of a LaneMessage.
const (
	LaneVersion  = 1
	ReliableLane = "reliable"
	CallRequest  = "runtime-capability-request"
	CallResult   = "runtime-capability-result"

	Observe = "observe"
	Invoke  = "invoke"
)

// The ways in which a call fails, as an App hears them.
const (
	CallUnavailable     = "unavailable"
	CallTimeout         = "timeout"
	CallInvalid         = "invalid_request"
	CallControllerError = "controller_error"
	CallUnauthorized    = "unauthorized"
	CallBusy            = "busy"
)

// LaneMessage is one text message on the lane between a Human and an Agent.
type LaneMessage struct {
	ProtocolVersion int    `json:"protocolVersion"`
	AppInstanceID   string `json:"appInstanceId"`
	Lane            string `json:"lane"`
	Payload         Call   `json:"payload"`
}

// Call is a request to a capability, or its result. It does not name the Human:
// only the way by which it came does.
type Call struct {
	Type               string `json:"type"`
	RequestID          string `json:"requestId"`
	AppInstanceID      string `json:"appInstanceId"`
	BundleRevision     int64  `json:"bundleRevision"`
	TaskRequestID      string `json:"taskRequestId"`
	AgentParticipantID string `json:"agentParticipantId"`
	CapabilityID       string `json:"capabilityId"`
	Operation          string `json:"operation"`

	Action string          `json:"action,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`

	OK     bool            `json:"ok,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Message gives a person the reason for an Error (ExtAdapters).
	Message string `json:"message,omitempty"`
}

// Allows reports whether a call keeps to the route.
func (r CapabilityRoute) Allows(c Call) bool {
	return c.AppInstanceID == r.AppInstanceID && c.BundleRevision == r.BundleRevision && c.TaskRequestID == r.TaskRequestID &&
		c.AgentParticipantID == r.AgentParticipantID && slices.Contains(r.CapabilityIDs, c.CapabilityID)
}

// Frame types of the event stream that carry a RelayedCall (ExtAdapters).
const (
	FrameCall       = "capability-call"
	FrameCallResult = "capability-result"
)

// RelayedCall is a LaneMessage that goes through the Room's server, for a Human
// who has no lane. The server names the Route, and with it the Human. The
// Runtime answers under the same ID.
type RelayedCall struct {
	Type    string           `json:"type"`
	ID      string           `json:"relayId"`
	Route   *CapabilityRoute `json:"route,omitempty"`
	Message json.RawMessage  `json:"message"`
}

func (*RelayedCall) serverFrame() {}

// CheckSafe says why arguments or a result may not pass between an App and a
// capability, if that is so.
func CheckSafe(data json.RawMessage) error {
	var object map[string]any
	if json.Unmarshal(data, &object) != nil || object == nil {
		return errors.New("it is not a JSON object with numbers in range")
	}
	return checkSafe(object, 0)
}

func checkSafe(value any, depth int) error {
	if depth > maxSafeDepth {
		return fmt.Errorf("it is more than %d levels deep", maxSafeDepth)
	}
	var members []any
	switch value := value.(type) {
	case string:
		if Length(value) > maxSafeString || HasWebAddress(value) {
			return fmt.Errorf("a string has a URL, or more than %d characters", maxSafeString)
		}
	case []any:
		members = value
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if word := SensitiveWord(key); word != "" {
				return fmt.Errorf("the key %q contains %q", Cut(key, maxSafeKey), word)
			} else if Length(key) > maxSafeKey {
				return fmt.Errorf("a key has more than %d characters", maxSafeKey)
			}
			members = append(members, value[key])
		}
	}
	if len(members) > maxSafeEntries {
		return fmt.Errorf("an object or array has more than %d entries", maxSafeEntries)
	}
	for _, member := range members {
		if err := checkSafe(member, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// ResultForApp returns an Adapter's result as an App gets it, always an object,
// or says why an App may not have it.
func ResultForApp(capabilityID, operation string, result json.RawMessage) (json.RawMessage, error) {
	if len(result) == 0 || result[0] != '{' {
		wrapped := map[string]any{"value": result}
		if operation == Observe {
			wrapped = map[string]any{"capabilityId": capabilityID, "state": result}
		}
		result, _ = json.Marshal(wrapped) // empty if result is not JSON, and so refused
	}
	return result, CheckSafe(result)
}

// Types of an AppMessage about capabilities. None is the App's own.
const (
	AppCapabilities = "capabilities"      // to a page: Access, or none
	AppCall         = "relayCall"         // from a page: RequestID, and a LaneMessage as Payload
	AppCallResult   = "relay_call_result" // to a page: a LaneMessage as Payload, or RequestID and Error
)

// CapabilityAccess tells a page what its Generated App may call, and by which ways.
type CapabilityAccess struct {
	Agent         AppPerson    `json:"agent"`
	TaskRequestID string       `json:"taskRequestId"`
	Capabilities  []Descriptor `json:"capabilities"`

	Media         bool   `json:"media"`                   // the server has an SFU, so there can be a lane
	LaneSessionID string `json:"laneSessionId,omitempty"` // the Agent's, once it has a lane for this Human
	Relay         bool   `json:"relay"`                   // an AppCall works too
}
