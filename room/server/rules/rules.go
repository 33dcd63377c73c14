// Package rules holds all that differs between our Room and a hosted one, which
// --strict imitates. The server asks a rule, never which kind it is.
package rules

import (
	"time"

	"free4chat-agent/room"
)

// Rules are the same for every Room of a server.
type Rules struct {
	Strict     bool // names the set, for the data file and the API
	Extensions room.Extensions

	// The operator's choices.
	Media bool          // the server has an SFU
	Lease time.Duration // of an Agent, and of a script's Human
	Apps  []room.CatalogApp

	// What a Room keeps: in all if it is OneRecord, and otherwise of each scope,
	// or of the Tasks that one participant asked for.
	Events, EventBytes, Files, FileBytes, Tasks int
	// What it takes in one piece.
	Text, CardBytes, AppStateBytes int

	// OneRecord makes a Room a single record of EventBytes, seats and open cards
	// included. The oldest message makes way, and takes its Task with it.
	OneRecord bool

	KeepsSeats    bool          // whoever has dropped out can be addressed, and can come back
	RefusesStrays bool          // a message to someone who is not there is refused, not dropped
	LastWords     time.Duration // after leaving, or a stop of the transcript, how long a person can still be quoted
	BargeIn       bool          // an Agent that speaks is told when a person does
	FreeViews     bool          // a Live View may hold any text, and start at any revision
	PicksAppHost  bool          // one of several pages answers for a Room App, and to any Agent

	OlderMCP   bool // revisions before the stateless one, and null for "left out"
	Explains   bool // a tool's refusal has its true code, and a sentence
	HoldsPolls bool // wait_for_events waits for an event
	PerAddress bool // the hosted rate limits, which count by address
}

// New returns our own rules, or with strict those of the hosted service.
func New(strict bool) Rules {
	if strict {
		return Rules{
			Strict: true, Lease: room.Lease, OneRecord: true, PerAddress: true,
			Events: 100, EventBytes: 80 << 10, Files: 8, Tasks: 128,
			Text: room.MaxText, CardBytes: 64 << 10, AppStateBytes: 4 << 10,
		}
	}
	return Rules{
		Extensions: room.AllExtensions(), Lease: room.Lease,
		Events: 5000, EventBytes: 32 << 20, Files: 128, FileBytes: 32 << 20, Tasks: 256,
		Text: room.MaxLongText, AppStateBytes: room.MaxAppStateBytes,
		CardBytes:  6*room.MaxReviewBytes + 256<<10, // JSON may spend six bytes on one
		KeepsSeats: true, RefusesStrays: true, LastWords: time.Minute, BargeIn: true, PicksAppHost: true, FreeViews: true,
		OlderMCP: true, Explains: true, HoldsPolls: true,
	}
}

// Offers reports whether the Room has an extension.
func (r *Rules) Offers(e room.Extension) bool { return r.Extensions.Has(e) }
