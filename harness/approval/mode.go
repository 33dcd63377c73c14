// Package approval puts gated actions and questions to a person.
//
// An action runs only inside Broker.Do, after a decision for exactly that
// action. A timeout, a lost connection, an answer to a question and a decision
// for some other request never approve anything.
package approval

import (
	"fmt"
	"slices"
	"strings"
)

// Mode says which actions are accepted without asking.
type Mode string

// The modes, narrowest first.
const (
	ReadOnly Mode = "read"
	Ask      Mode = "ask"
	Edits    Mode = "edits"
	Auto     Mode = "auto"
)

var modes = []Mode{ReadOnly, Ask, Edits, Auto}

// Modes lists the modes, narrowest first.
func Modes() []Mode { return slices.Clone(modes) }

// ParseMode reads a mode's name, in any letter case.
func ParseMode(name string) (Mode, error) {
	mode := Mode(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(modes, mode) {
		return Ask, fmt.Errorf("there is no approval mode %q: use read, ask, edits or auto", name)
	}
	return mode, nil
}

// Wider reports whether m accepts more than other does.
func (m Mode) Wider(other Mode) bool {
	return slices.Index(modes, m) > slices.Index(modes, other)
}

// Description says in a sentence what the mode does.
func (m Mode) Description() string {
	switch m {
	case ReadOnly:
		return "Reads and answers only: changes no file and runs no command."
	case Edits:
		return "Applies file changes without asking; asks before every command, tests included."
	case Auto:
		return "Applies file changes and runs commands without asking, with this account's full permissions."
	default:
		return "Asks before every file change, and before every command that was not allowed for the conversation."
	}
}

func (m Mode) accepts(a Action) bool {
	if a.AlwaysAsk {
		return false
	}
	switch a.Kind {
	case Edit, Delete, Move:
		return m == Edits || m == Auto
	case Execute:
		return m == Auto
	default:
		return false
	}
}
