package resident

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/changes"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/resident/work"
	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/task"
)

// readTimeout bounds each reading of a project's files.
const readTimeout = 30 * time.Second

// witness gathers the facts of one turn. It is safe for concurrent use.
type witness struct {
	*core
	job   *job
	site  site
	wrote atomic.Bool // to the operator's own files
	watch *changes.Watch
	steps *work.Log
	trail *changes.Trail // nil where the files are not compared
	blind bool           // they should be, and could not be read
}

// newWitness notes the files just before a prompt. Room chat has no outcome, and
// the built-in coding agent knows better what it has changed itself, as does the
// Change of a copy. Close the witness once the turn is over.
func newWitness(ctx context.Context, c *core, j *job, at site) *witness {
	w := &witness{core: c, job: j, site: at, watch: c.config.Turns.Begin(at.Files), steps: &work.Log{Project: at.Dir, Secrets: c.secrets}}
	if at.Sandboxed {
		w.steps.Explain = at.place.Explain
	}
	if j.task.ID == "" || at.place != nil || c.config.Harness.Launcher.ID == acp.ProtoID {
		return w
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var err error
	if w.trail, err = changes.Follow(ctx, c.config.Files, at.Dir, w.watch); err != nil {
		w.blind = true
		c.log.Warn().Err(err).Msg("files_not_read")
	}
	return w
}

func (w *witness) close() {
	if w.watch.End(); w.trail != nil {
		w.trail.Close()
	}
}

// permission has ask decide on a call. It looks at the files before the turn goes
// on, since people may have edited them while the card was open.
func (w *witness) permission(ctx context.Context, request acp.PermissionRequest, ask func(context.Context, acp.PermissionRequest) acp.Decision) acp.Decision {
	w.watch.Hold(request.Call)
	w.steps.Tool(request.Call)
	if w.trail != nil {
		w.trail.LookSoon()
	}
	decision := ask(ctx, request)
	stopped := ctx.Err() != nil
	if w.watch.Decide(request.Call.ID, !stopped && w.steps.Decided(request, decision)); w.trail != nil && !stopped {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		w.trail.Look(ctx)
	}
	return decision
}

// tool also commits the first file that a Task's turn is done writing, since a
// crash leaves nothing to compare the files with.
func (w *witness) tool(call acp.ToolCall) {
	if w.watch.Tool(call) && w.trail != nil {
		w.trail.LookSoon()
	}
	w.steps.Tool(call)
	if w.site.place != nil {
		if call.Status == acp.ToolCompleted && w.site.strays(call) {
			w.wrote.Store(true)
		}
		return
	}
	if w.job.task.ID == "" || w.wrote.Load() || call.Status != acp.ToolCompleted || !w.watch.Wrote(call.ID) {
		return
	}
	w.wrote.Store(true)
	w.later(func() {
		if name := w.job.task.Scope(); w.jobs[name] == w.job {
			w.task(name).Wrote, w.changed = true, true
		}
	})
}

// account is what a turn has said and done.
type account struct {
	reply.Reply
	work   room.Work
	change json.RawMessage // the Task's changes.Change, if the turn has moved it
}

// account reads the files even if the turn was interrupted, since that has effects too.
func (w *witness) account(result acp.Result) account {
	a := account{Reply: reply.Read(result, w.steps.Refusal(), w.secrets), work: w.steps.Work()}
	switch {
	case w.site.place != nil:
		a.InCopy(w.wrote.Load())
	case a.Evidenced:
	case w.blind || w.trail != nil && w.compare(&a) != nil:
		a.Facts.Files = task.Unknown
		a.Notices = append(a.Notices, "I could not read the project's files, so I cannot say what that turn changed. My operator can see why with `free4chat-agent logs`.")
	case w.trail == nil && result.ToolCalls > 0: // the built-in agent did not live to report
		a.Facts.Files = task.Unknown
	}
	return a
}

func (w *witness) compare(a *account) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	defer func() {
		if err != nil {
			w.log.Warn().Err(err).Msg("files_not_read")
		}
	}()
	found, err := w.trail.Work(ctx, w.config.Harness.Launcher.ReportsEveryCall(), w.isOwnFile)
	if a.LeftOut(found, w.secrets); err != nil || len(found.Own) == 0 {
		return err
	}
	var change changes.Change
	stored, err := w.config.Store.LoadPart(w.config.InstanceID, store.Files(w.job.task.ID))
	if stored != nil {
		err = json.Unmarshal(stored, &change)
	}
	exact, errPatcher := w.trail.Patcher(ctx)
	if err = cmp.Or(err, errPatcher); err != nil {
		return err
	}
	change = change.Then(found.Own)
	a.Show(change.Summary(exact), w.secrets)
	a.change, err = json.Marshal(change)
	return err
}

// isOwnFile tells the notes that the resident itself keeps in a workspace.
func (w *witness) isOwnFile(path string) bool {
	folder, _, _ := strings.Cut(path, "/")
	return w.steps.Project == w.config.Workspace && (folder == notesDir || folder == attachmentsDir)
}
