package state

import (
	"encoding/hex"
	"errors"

	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
)

// The stored form of a Room. A change here, or to a wire type that is used
// here, may need a new format version in package store.

// The kinds of record. A key is a kind, a slash and an id, and in a run another
// slash and a number.
const (
	kindRoom      = "room"
	kindLists     = "lists"
	kindSeat      = "seat"
	kindInfo      = "info"
	kindSnapshot  = "snapshot"
	kindReceipt   = "receipt" // a run for each seat
	kindEvent     = "event"   // numbered by sequence
	kindTask      = "task"
	kindView      = "view"
	kindCard      = "card"
	kindClosed    = "closed" // a run
	kindFile      = "file"
	kindApp       = "app"
	kindBundle    = "bundle"
	kindChange    = "change"
	kindNotes     = "notes"
	kindPatch     = "patch"     // by digest
	kindPlace     = "place"     // a Task's workplace
	kindChatPlace = "chatplace" // a seat's
	kindSegment   = "segment"   // a run
)

type roomRecord struct {
	Strict bool    `json:"strict,omitempty"`
	Owner  *digest `json:"owner,omitempty"`
	losses
	Epoch     int64 `json:"epoch,omitempty"`
	Stamp     int64 `json:"stamp,omitempty"`
	HostCount int64 `json:"hostCount,omitempty"`
}

// listsRecord holds the invites, and the order of what has records of its own.
type listsRecord struct {
	Invites []inviteRecord `json:"invites,omitempty"`
	Seats   []string       `json:"seats,omitempty"`
	Tasks   []string       `json:"tasks,omitempty"`
	Cards   []string       `json:"cards,omitempty"`
	Files   []string       `json:"files,omitempty"`
	Apps    []string       `json:"apps,omitempty"`
	Changes []string       `json:"changes,omitempty"`
}

type inviteRecord struct {
	ID  string `json:"id"`
	Key digest `json:"key"`
	room.Terms
	CreatedAt int64 `json:"createdAt"`
}

type seatRecord struct {
	seatFacts
	Keys       []inviteRecord    `json:"keys,omitempty"`
	Sealed     []byte            `json:"sealed,omitempty"`     // changes only with the role or standing
	Extensions room.Extensions   `json:"extensions,omitempty"` // only with the token
	Offers     []room.Descriptor `json:"offers,omitempty"`     // only with the host
}

// seatFacts is the part of a seatRecord that can be compared.
type seatFacts struct {
	room.Participant
	Standing  standing          `json:"standing,omitempty"`
	Token     digest            `json:"token"`
	Proof     *digest           `json:"proof,omitempty"`
	Vouched   bool              `json:"vouched,omitempty"`
	Host      *room.RuntimeHost `json:"host,omitempty"`
	HostClaim int64             `json:"hostClaim,omitempty"`
	Lost      int64             `json:"lost,omitempty"`
	Device    *push.Device      `json:"device,omitempty"`
}

// memoryRecord is one entry of a memory.
type memoryRecord[V any] struct {
	Key   string `json:"key"`
	Value V      `json:"value"`
}

type eventRecord struct {
	room.Event
	Only   string `json:"only,omitempty"`
	Size   int    `json:"size"`
	Weight int    `json:"weight"`
}

type taskRecord struct {
	taskFacts
	Members []memberRecord            `json:"members,omitempty"`
	Steps   map[room.CollabKind]int64 `json:"steps"` // changes only with Last
}

// taskFacts is the part of a taskRecord that can be compared.
type taskFacts struct {
	Summary   string          `json:"summary"`
	From      string          `json:"from"`
	Target    string          `json:"target"`
	Holder    string          `json:"holder"`
	Step      room.CollabKind `json:"step"`
	Settled   int64           `json:"settled,omitempty"`
	Ending    *ending         `json:"ending,omitempty"`
	Usage     room.Usage      `json:"usage,omitzero"`
	Stopped   bool            `json:"stopped,omitempty"`
	Revising  bool            `json:"revising,omitempty"`
	Dead      bool            `json:"dead,omitempty"`
	First     int64           `json:"first"`
	Last      int64           `json:"last"`
	Lost      int64           `json:"lost,omitempty"`
	CreatedAt int64           `json:"createdAt"`
	UpdatedAt int64           `json:"updatedAt"`
	Subject   subject         `json:"subject,omitzero"`
}

type memberRecord struct {
	ID    string `json:"id"`
	Since int64  `json:"since,omitempty"`
}

type cardRecord struct {
	room.Card
	Approval *room.Approval     `json:"approval,omitempty"`
	Question *room.OpenQuestion `json:"question,omitempty"`
	Content  digest             `json:"content"`
	Size     int                `json:"size"`
}

type fileRecord struct {
	room.Attachment
	Data []byte `json:"data"`
}

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return errors.New("a digest has the wrong length")
	}
	_, err := hex.Decode(d[:], text)
	return err
}
