package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/runtime/task"
	"free4chat-agent/runtime/workcopy"
	"free4chat-agent/scope"
)

const (
	codeNoCopy acp.Code = "copy_failed"

	maxVariablesFile = 1 << 20
)

// copies settles where each scope works, and takes its turns into and out of
// its copy.
type copies struct {
	*core
	reviews *reviews
	agent   *keeper.Agent
	shown   []string // the scopes whose workplace is on the board; the loop owns it
}

func newCopies(c *core, r *reviews) *copies {
	a := &c.config.Copies
	a.InstanceID, a.Secrets, a.Harness, a.Workspace = c.config.InstanceID, c.secrets, c.config.Harness, c.config.Workspace
	a.Changed, a.Confirm = r.moved, r.confirm
	return &copies{core: c, reviews: r, agent: a}
}

// site is where a turn works.
type site struct {
	keeper.Site
	place    *keeper.Place // nil in the project itself
	original string        // the project, unless Dir is that path
	brief    *prompt.Copy
}

func inPlace(dir string) site { return site{Site: keeper.Site{Dir: dir, Files: dir}} }

// strays reports whether a tool call writes to the project, not its copy.
func (s site) strays(call acp.ToolCall) bool {
	return s.original != "" && slices.ContainsFunc(call.Written(s.Dir), func(path string) bool { return cards.Within(s.original, path) })
}

// prepare finds out whether the project can have copies, and makes Room chat's,
// so that the first session is like all others.
func (c *copies) prepare(ctx context.Context) (site, error) {
	dir := c.config.Harness.Dir
	for _, name := range c.agent.Share { // a check or the Agent may print what it sets
		c.secrets.Add(credentialsIn(filepath.Join(dir, name))...)
	}
	at, err := inPlace(dir), error(nil)
	if c.config.Keeper != nil && !c.config.InPlace && dir != c.config.Workspace {
		if at.place, err = c.config.Keeper.Place(ctx, c.agent, "", dir); err == nil {
			at.Site, err = at.place.Open(ctx, c.agent, c.config.Harness.Progress)
		}
	}
	if err != nil {
		at = inPlace(dir)
	}
	switch c.inCopies, c.sandboxed = at.place != nil, at.Sandboxed; {
	case errors.Is(err, workcopy.ErrOldGit) && !c.agent.Sandbox:
		at.Unsandboxed = "It works in the project itself, with a card for each step, because copies need git 2.38 or newer."
	case err != nil && !errors.Is(err, workcopy.ErrNotGit):
		return at, fmt.Errorf("copy the project: %w; with --in-place the Agent works in the project itself", err)
	case c.agent.Sandbox && !c.sandboxed:
		return at, fmt.Errorf("--sandbox cannot be met. %s", cmp.Or(at.Unsandboxed, "A sandbox needs a copy, and so a git project."))
	}
	return at, nil
}

// credentialsIn returns the credentials that a shared file sets. A folder, or a file
// that has gone, sets none.
func credentialsIn(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxVariablesFile {
		return nil
	}
	text, _ := os.ReadFile(path) // one that cannot be read is in no copy
	return redact.FromFile(string(text))
}

// caveats returns what people must know of the Harness, given the first site.
func (c *copies) caveats(first site) []string {
	if first.Sandboxed {
		return nil
	}
	h := c.config.Harness
	caveats := h.Launcher.Warnings(h.Mode)
	if first.Unsandboxed != "" {
		caveats = append([]string{first.Unsandboxed}, caveats...)
	}
	if h.Launcher.ActsUnasked(h.Mode) && !c.config.TrustCollaborators {
		caveats = append(caveats, "So it takes work only from the Room's owner and approvers.")
	}
	return caveats
}

// attach takes up the Changes of earlier runs, once there is a Room to show them in.
func (c *copies) attach(roomID string) {
	if c.config.Keeper != nil {
		c.config.Keeper.Attach(c.agent, roomID)
	}
}

// rest leaves the Room with no Change that seems to be checked still.
func (c *copies) rest(ctx context.Context) {
	if c.config.Keeper != nil {
		c.config.Keeper.Rest(c.agent)
		c.reviews.flush(ctx)
	}
}

// close gives up the copies that hold no work. The Harnesses have ended.
func (c *copies) close() {
	if c.config.Keeper != nil {
		c.config.Keeper.Detach(c.agent)
	}
}

// where says whose files a conversation works on, from the instruction e on.
func (c *copies) where(t *task.Task, e room.Event) task.Where {
	asked := e.Collab != nil && e.Collab.InPlace && e.Participant.CanApprove()
	// A session that a person handed over knows the project by its own path,
	// where only a sandbox can show a copy.
	bound := t.Choice.SessionID != "" && !c.sandboxed
	if !c.inCopies || asked || bound {
		return t.Place(task.InPlace)
	}
	return t.Place(task.InCopy)
}

// tooTrusting reports whether e would have a Harness act on this machine with no
// approver's word and no sandbox. The answer to its own request is no new work.
func (c *copies) tooTrusting(name string, e room.Event) bool {
	h, answer := c.config.Harness, e.Collab != nil && !isRequest(e)
	if !e.Addressed || answer || e.Participant.CanApprove() || c.config.TrustCollaborators {
		return false
	}
	t, mode := c.task(name), h.Mode
	if c.ModeForTasks && !t.HadSession {
		mode = cmp.Or(c.Chat.Choice.Mode, mode)
	}
	return h.Launcher.ActsUnasked(cmp.Or(t.Choice.Mode, mode)) && (!c.sandboxed || c.where(t, e) == task.InPlace)
}

// enter readies the site of a turn. Unless it fails, leave must follow.
func (c *copies) enter(ctx context.Context, j *job) (at site, err error) {
	dir := c.projectOf(j.task.Choice)
	if j.task.Where != task.InCopy {
		return inPlace(dir), nil
	}
	at.place, err = c.config.Keeper.Place(ctx, c.agent, j.task.ID, dir)
	if errors.Is(err, workcopy.ErrNotGit) && dir != c.config.Harness.Dir { // an approver chose that folder
		c.do(func() { c.task(j.task.Scope()).Where, c.changed = task.InPlace, true })
		return inPlace(dir), nil
	}
	var brief keeper.Brief
	if err == nil {
		at.Site, brief, err = at.place.Begin(ctx, c.agent, c.turn(j))
	}
	switch {
	case ctx.Err() != nil && err != nil:
		return at, ctx.Err()
	case err != nil:
		return at, &acp.Error{Code: codeNoCopy, Text: "I could not make my copy of the project ready: " + err.Error() + "."}
	case brief.Trouble != "":
		c.later(func() { c.mail.notify(&j.task, brief.Trouble) })
	}
	if at.Dir == at.Files {
		at.original = dir
	}
	at.brief = &prompt.Copy{Sandboxed: at.Sandboxed, News: brief.News, Conflicts: brief.Conflicts, Failures: brief.Failures}
	return at, nil
}

func (c *copies) turn(j *job) keeper.Turn {
	e := j.trigger
	turn := keeper.Turn{Repair: e.Decision != nil && e.Decision.Action == room.DoCheck, Adopts: j.task.Choice.SessionID}
	if e.Decision == nil && e.ChangeID == "" {
		turn.Title, turn.Asker = title(e), c.secrets.String(e.Participant.Name)
		turn.Request = room.Cut(strings.TrimSpace(prompt.Request(e)), room.MaxSummary)
	}
	if over := j.task.HandOver; over != nil {
		turn.Title, turn.Request, turn.Carried = j.task.Title, room.Cut(over.Request, room.MaxSummary), over.Change
		turn.Fetch = func(ctx context.Context) ([]byte, error) {
			conn, err := c.link.Ready(ctx)
			if err != nil {
				return nil, err
			}
			return conn.ReadPatch(ctx, over.Change.Patch)
		}
	}
	return turn
}

// leave reads the copy, however the turn has ended. It returns once the Room has
// the Change, so that no Task is shown as waiting for a review of nothing.
func (c *copies) leave(at site, a *attempt, stopped bool) {
	if at.place == nil {
		return
	}
	var err error
	if a.Facts.Revised, err = at.place.End(a.Text, headline(c.secrets.String(a.result.Title)), stopped || a.err != nil); err != nil {
		c.log.Warn().Err(err).Msg("copy_not_read")
		why := "I could not read my work as a Change: " + err.Error() + ". It is all still in my copy."
		a.Notices, a.Status, a.Summary = append(a.Notices, why), room.Failed, why
	}
	c.reviews.flush(c.working.ctx)
}

// conversation returns what a turn's cards need to know of its site.
func (c *copies) conversation(j *job, at site, session *lanes.Session) cards.Conversation {
	in := cards.Conversation{TaskID: j.task.ID, Project: at.Dir, Original: at.original}
	if at.place == nil {
		in.GuardsEdits = c.config.Harness.Launcher.ID != acp.ProtoID // which guards its own
		return in
	}
	if at.Dir != at.Files {
		in.Files = at.Files
	}
	in.Freedom = func() cards.Freedom {
		h, now := c.config.Harness, session.Controls().Mode
		var chosen, first string
		c.do(func() { chosen, first = cmp.Or(c.task(j.task.Scope()).Choice.Mode, h.Mode), c.controls.Mode })
		switch {
		case h.Launcher.Asks(chosen), now != first && h.Launcher.Asks(now): // the latter, by a slash command
			return cards.None
		case at.Sandboxed:
			return cards.Commands
		}
		return cards.Edits
	}
	in.Change = func(ctx context.Context) string {
		id := at.place.Peek(ctx)
		c.reviews.flush(ctx)
		return id
	}
	return in
}

// publish shows where each live scope works.
func (c *copies) publish() {
	if c.ending != notEnding || !c.link.Seat().Room().ShowsChanges() {
		return
	}
	var live []string
	for _, s := range c.Scopes.Live {
		if w, known := c.workplace(s.Name); known {
			c.board.SetWorkplace(w, false)
			live = append(live, s.Name)
		}
	}
	for _, name := range c.shown {
		if w, _ := c.workplace(name); !slices.Contains(live, name) {
			c.board.SetWorkplace(w, true)
		}
	}
	c.shown = live
}

func (c *copies) workplace(name string) (w room.Workplace, known bool) {
	t, place := c.findTask(name), c.placeOf(name)
	switch {
	case name == scope.Room && !c.inCopies, name != scope.Room && t != nil && t.Where == task.InPlace:
		w.InPlace, known = true, c.config.Harness.Dir != c.config.Workspace
	case place != nil:
		w, known = place.Workplace()
	}
	w.ScopeID = name
	return w, known
}
