package resident

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/runtime/task"
)

// core is the state that a resident's parts share.
type core struct {
	// These are set by Start and never change.
	config   Config
	welcome  Welcome
	loadable bool // the Harness can load a session by its id
	// inCopies says that new work gets a copy, and sandboxed that its Harness then
	// runs in a sandbox.
	inCopies, sandboxed bool

	secrets *redact.Secrets
	log     zerolog.Logger
	link    *link.Link
	pool    *lanes.Pool
	board   *board.Board
	cards   *cards.Set
	saved   savedFiles
	online  group // all that talks to the Room
	working group // all that talks to the Harness

	// The loop owns the rest.
	*loop
	journal
	mail     *mail
	jobs     map[string]*job // by scope
	roster   []room.RosterEntry
	roomApps []room.App
	controls acp.Controls // of a session in its first settings
	faults   [faultKinds]string
	ending   ending

	missesSpeech bool // it cannot hear the call, or cannot recognise what it hears
}

// group is a set of goroutines that end together.
type group struct {
	ctx    context.Context
	cancel context.CancelFunc
	sync.WaitGroup
}

// faultKind sorts failures that last until the next success of the same kind.
type faultKind int

const (
	linkFault faultKind = iota
	storeFault
	harnessFault
	sendFault
	faultKinds
)

// fault records a failure, or with nil a success.
func (c *core) fault(kind faultKind, err error) {
	text := ""
	if err != nil {
		text = c.secrets.String(err.Error())
	}
	if text != c.faults[kind] && kind != harnessFault { // the turn logs those, without the Harness's words
		event := [...]string{linkFault: "connection", storeFault: "state_file", sendFault: "sending"}[kind]
		if err != nil {
			c.log.Warn().Str("error", text).Msg(event + "_failed")
		} else {
			c.log.Info().Msg(event + "_recovered")
		}
	}
	c.faults[kind] = text
}

// notices returns what must stay on show about this Agent.
func (c *core) notices() []string {
	all := slices.Concat(c.config.Notices, []string{c.welcome.Notice}, c.welcome.Caveats)
	return slices.DeleteFunc(all, func(notice string) bool { return notice == "" })
}

// learnCommands keeps the latest list that a session has advertised. A session
// that was just opened may not have got round to it.
func (c *core) learnCommands(controls acp.Controls) {
	if len(controls.Commands) > 0 {
		c.controls.Commands, c.Commands = controls.Commands, nil
		for _, command := range controls.Commands {
			c.Commands = append(c.Commands, command.Name)
		}
	}
}

// present returns the connected participant with that id, or nil.
func (c *core) present(id string) *room.RosterEntry {
	if i := slices.IndexFunc(c.roster, func(p room.RosterEntry) bool { return p.ID == id }); i >= 0 {
		return &c.roster[i]
	}
	return nil
}

// process names the Harness that a scope uses in a lane.
func (c *core) process(name string, lane int) lanes.Key {
	if t := c.findTask(name); c.inCopies || t != nil && t.Where == task.InCopy {
		return lanes.Key{Scope: name}
	}
	return lanes.Key{Lane: lane}
}

// placeOf returns the place of a scope that has had a copy, or nil.
func (c *core) placeOf(name string) *keeper.Place {
	if c.config.Keeper == nil {
		return nil
	}
	return c.config.Keeper.Find(&c.config.Copies, room.TaskID(name))
}

// sessionOf returns a scope's session if it is open.
func (c *core) sessionOf(name string) *lanes.Session {
	if s := c.Scopes.Find(name); s != nil {
		return c.pool.Session(c.process(name, s.Lane), s.Session.ID)
	}
	return nil
}

func (c *core) projectOf(choice handoff.Choice) string {
	return cmp.Or(choice.Cwd, c.config.Harness.Dir)
}

func (c *core) redactDetails(details map[string]string) map[string]string {
	redacted := make(map[string]string, len(details))
	for key, value := range details {
		redacted[c.secrets.String(key)] = c.secrets.String(value)
	}
	return redacted
}
