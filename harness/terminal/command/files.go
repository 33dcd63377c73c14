package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

const (
	maxEntries   = 2000
	maxViewBytes = 1 << 20
	maxCatChars  = 32768
)

// inProject opens a project for the length of one call.
func inProject[T any](s *Session, root string, do func(*workspace.Project) (T, error)) (result T, err error) {
	p, err := workspace.Open(root, s.configDir)
	if err != nil {
		return result, err
	}
	defer p.Close()
	return do(p)
}

// Files lists the sources of a project, for a picker. It may be called while a
// command runs.
func (s *Session) Files(ctx context.Context, project string) ([]Choice, error) {
	return inProject(s, project, func(p *workspace.Project) (choices []Choice, err error) {
		tree, err := p.Walk(ctx, ".")
		for _, source := range tree.Sources {
			choices = append(choices, Choice{Value: source.Path})
		}
		return choices, err
	})
}

func (c call) listing(dir string) (workspace.Listing, error) {
	return inProject(c.Session, c.project, func(p *workspace.Project) (workspace.Listing, error) { return p.List(dir, maxEntries) })
}

func (c call) list(_ context.Context, dir string) (Output, error) {
	listing, err := c.listing(cmp.Or(c.path(dir), "."))
	var rows []render.Block
	for _, e := range listing.Entries {
		name := render.Plain.Of(plain.Line(e.Name))
		if e.Type == "directory" {
			name = (render.Blue | render.Bold).Of(plain.Line(e.Name) + "/")
		}
		rows = append(rows, render.Exact(name))
	}
	switch {
	case listing.Truncated:
		rows = append(rows, hint("Only the first %d entries are shown.", maxEntries))
	case len(rows) == 0:
		rows = append(rows, hint("The folder is empty."))
	}
	return Output{Block: render.Stack(rows...), Data: listing}, err
}

func (c call) browse(ctx context.Context, start string) (Output, error) {
	for dir := cmp.Or(c.path(start), "."); ; {
		listing, err := c.listing(dir)
		if err != nil {
			return Output{}, err
		}
		var choices []Choice
		if dir = cmp.Or(listing.Path, "."); dir != "." {
			choices = append(choices, Choice{Value: "../"})
		}
		for _, e := range listing.Entries {
			if e.Type == "directory" {
				e.Name += "/"
			}
			choices = append(choices, Choice{Value: e.Name})
		}
		name, err := c.ui.Pick(ctx, path.Join(filepath.Base(c.project), dir), choices)
		switch {
		case errors.Is(err, ErrNoTerminal):
			return c.list(ctx, start)
		case errors.Is(err, ErrDismissed):
			return Output{}, nil
		case err != nil:
			return Output{}, err
		case strings.HasSuffix(name, "/"):
			dir = path.Join(dir, name)
		default:
			if _, err := c.view(ctx, path.Join(dir, name)); err != nil {
				return Output{}, err
			}
		}
	}
}

// read returns the start of a file. One that usually holds secrets needs approval.
func (c call) read(ctx context.Context, name string, chars int) (workspace.Excerpt, error) {
	return inProject(c.Session, c.project, func(p *workspace.Project) (workspace.Excerpt, error) {
		request := workspace.ReadRequest{Path: name, MaxLines: chars, MaxChars: chars, MaxBytes: maxViewBytes}
		text, err := p.Read(request)
		if !workspace.Rejected(err, workspace.SecretFile) {
			return text, err
		}
		decision, err := c.ui.Approve(ctx, agent.Approval{
			Kind: "Secret file", Title: "Show " + name, Note: "This file usually holds secrets. It will be on your screen; no model sees it.",
		})
		if err != nil || !decision.Approved {
			return text, cmp.Or(err, fmt.Errorf("%s usually holds secrets, and showing it was not approved", name))
		}
		return p.Revealing(name).Read(request)
	})
}

func (c call) cat(ctx context.Context, name string) (Output, error) {
	if name == "" {
		return Output{}, ErrUsage
	}
	text, err := c.read(ctx, c.path(name), maxCatChars)
	block := render.Code(text.Path, strings.TrimSuffix(text.Content, "\n"))
	if text.Truncated || text.PartialLine {
		block = render.Spaced(block, hint("Cut at %d characters. %s shows up to 1 MiB.", maxCatChars, c.spell("open FILE")))
	}
	return Output{Block: block, Data: text}, err
}

func (c call) openFile(ctx context.Context, name string) (Output, error) {
	if name != "" {
		return c.view(ctx, c.path(name))
	}
	files, err := c.Files(ctx, c.project)
	if err == nil {
		name, err = c.ui.Pick(ctx, "Open a file", files)
	}
	if err != nil {
		return Output{}, err
	}
	return c.view(ctx, name)
}

func (c call) view(ctx context.Context, name string) (Output, error) {
	text, err := c.read(ctx, name, maxViewBytes)
	if err != nil {
		return Output{}, err
	}
	block := render.File(text.Path, text.Content)
	if text.Truncated || text.PartialLine {
		block = render.Spaced(block, render.Warning("The file goes on: only its first 1 MiB is shown."))
	}
	return Output{Data: text}, c.ui.View(ctx, text.Path, block)
}

func (c call) index(ctx context.Context, args string) (Output, error) {
	if !strings.EqualFold(args, "refresh") {
		return Output{}, ErrUsage
	}
	return inProject(c.Session, c.project, func(p *workspace.Project) (Output, error) {
		index := loom.New(p, c.configDir)
		defer index.Close()
		stats, err := index.Refresh(ctx)
		out := say("The index has %s: %d read anew, %d removed.", render.Count(stats.Files, "file"), stats.Updated, stats.Removed)
		if out.Data = stats; stats.Truncated {
			out.Block = render.Stack(out.Block, render.Warning("The project has more files than are indexed."))
		}
		return out, err
	})
}

func (c call) projectCommand(ctx context.Context, args string) (Output, error) {
	var dir string
	var err error
	switch verb, rest := cut(args); {
	case verb == "":
		return Output{Block: render.Exact(render.Plain.Of(c.project)), Data: map[string]string{"project": c.project}}, nil
	case verb == "clear" && rest == "":
	case verb == "choose" && rest == "":
		dir, err = c.chooseProject(ctx)
	case verb == "set" && rest == "":
		err = ErrUsage
	case verb == "set":
		dir, err = folder(c.path(rest))
	default:
		dir, err = folder(c.path(args))
	}
	if err == nil {
		err = c.update(func(cfg *config.Config) { cfg.ActiveProject = dir })
	}
	if err != nil {
		return Output{}, err
	}
	c.opts.Project, c.opened, c.last = "", agent.Session{}, Output{}
	switch err := c.findProject(); {
	case err != nil:
		return Output{}, err
	case c.OnScreen:
		return c.start(ctx, "")
	case dir == "":
		return say("No project is saved, so the terminal works in the folder where it starts."), nil
	}
	return say("The terminal now works in %s, wherever it starts. %s undoes that.", dir, c.spell("project clear")), nil
}

// chooseProject offers the projects that have sessions, and lets the person
// walk through folders from the current one.
func (c call) chooseProject(ctx context.Context) (string, error) {
	saved, err := history.NewStore(c.configDir).List("")
	if err != nil {
		return "", err
	}
	var recent []Choice
	for _, s := range saved {
		if choice := (Choice{Value: s.Project, Label: c.short(s.Project), Detail: "recent"}); !slices.Contains(recent, choice) {
			recent = append(recent, choice)
		}
	}
	for dir := c.project; ; recent = nil {
		choices := slices.Concat([]Choice{{Value: dir, Label: "Use this folder"}}, recent, []Choice{{Value: "../"}})
		entries, _ := os.ReadDir(dir) // one that cannot be read still has a way up
		for _, e := range entries {
			if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
				choices = append(choices, Choice{Value: e.Name() + "/"})
			}
		}
		chosen, err := c.ui.Pick(ctx, "Project: "+c.short(dir), choices)
		if err != nil {
			return "", err
		}
		if filepath.IsAbs(chosen) {
			return folder(chosen)
		}
		dir = filepath.Join(dir, chosen)
	}
}
