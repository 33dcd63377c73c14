package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// Results are plain text, not JSON: a small model that reads escaped code
// tends to write it back escaped.

const listedEntries = 200

// reader holds the tools that only look at the project. They run side by side.
type reader struct {
	gate         *gate
	index        *loom.Index
	instructions *instructions
	artifacts    *history.Artifacts
	sizes        sizes

	mu      sync.Mutex
	project *workspace.Project // with the private files that people have revealed
}

func (r *reader) view() *workspace.Project {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.project
}

// reveal asks a person before a private file is read.
func (r *reader) reveal(ctx context.Context, role task.Role, path string) error {
	action := approval.Action{
		Kind: approval.Read, Title: "Read " + path, Input: map[string]string{"path": path},
		Note: "This file is private: git ignores it, or it usually holds secrets. The model will see it, and may repeat it.",
	}
	return r.gate.do(ctx, role, action, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.project = r.project.Revealing(path)
		return nil
	})
}

// revealing calls try, and once more if it met a private file that a person then reveals.
func revealing[T any](ctx context.Context, r *reader, role task.Role, try func(*workspace.Project) (T, error)) (T, error) {
	value, err := try(r.view())
	if rejection, ok := errors.AsType[*workspace.Rejection](err); ok && rejection.Code == workspace.SecretFile {
		if err := r.reveal(ctx, role, rejection.Path); err != nil {
			return value, err
		}
		value, err = try(r.view())
	}
	return value, r.suggest(err)
}

// suggest adds the likeliest real files to the refusal of a path that does not
// exist. A small model that has guessed once tends to guess on.
func (r *reader) suggest(err error) error {
	rejection, ok := errors.AsType[*workspace.Rejection](err)
	if !ok || rejection.Code != workspace.NotFound {
		return err
	}
	helpful := *rejection
	if nearest := r.index.Nearest(rejection.Path); len(nearest) > 0 {
		helpful.Message += " The nearest files that do exist: " + plain.Line(strings.Join(nearest, ", "))
	}
	return &helpful
}

// tools returns the three that every role has. For one that edits, the
// revisions that it reads are kept in seen.
func (r *reader) tools(role task.Role, seen *revisions) []tool {
	type (
		read struct {
			Path      string `json:"path"`
			StartLine int    `json:"start_line,omitempty"`
			EndLine   int    `json:"end_line,omitempty"`
		}
		list struct {
			Path string `json:"path,omitempty"`
		}
		search struct {
			Pattern    string `json:"pattern"`
			Path       string `json:"path,omitempty"`
			FileFilter string `json:"file_filter,omitempty"`
			Output     string `json:"output,omitempty" enum:"lines files count"`
		}
	)
	return []tool{
		define(loop.Read, "read_file", "Read a text file.", func(ctx context.Context, a read) (string, error) {
			return r.read(ctx, role, seen, workspace.ReadRequest{Path: a.Path, StartLine: max(a.StartLine, 0), EndLine: max(a.EndLine, 0)})
		}).shownAs("read").selfPaged(),
		define(loop.Read, "list_directory", "List a folder.", func(_ context.Context, a list) (string, error) {
			return r.list(cmp.Or(a.Path, "."))
		}).shownAs("read"),
		define(loop.Read, "search_regex", "Find matching lines in the project.", func(ctx context.Context, a search) (string, error) {
			found, err := revealing(ctx, r, role, func(p *workspace.Project) (workspace.Matches, error) { return p.Search(ctx, workspace.Query(a)) })
			return found.String(), err
		}).shownAs("search"),
	}
}

func (r *reader) read(ctx context.Context, role task.Role, seen *revisions, req workspace.ReadRequest) (string, error) {
	// Coder only copies what it reads, so it gets no line numbers.
	req.MaxLines, req.MaxChars, req.MaxBytes, req.Numbered = r.sizes.readLines, r.sizes.readChars, min(64<<10, r.sizes.room), role != task.Coder
	e, err := revealing(ctx, r, role, func(p *workspace.Project) (workspace.Excerpt, error) { return p.Read(req) })
	if err != nil {
		return "", err
	}
	r.instructions.touch(e.Path)
	header := fmt.Sprintf("%s lines %d-%d of %d revision=%s", e.Path, e.StartLine, e.EndLine, e.TotalLines, e.Revision)
	if e.PartialLine || e.Truncated && e.EndLine != req.EndLine {
		header += fmt.Sprintf(" truncated=true partial_line=%t next_line=%d", e.PartialLine, e.NextLine)
	}
	if seen != nil {
		seen.set(e.Path, e.Revision)
	}
	return header + "\n" + e.Content, nil
}

func (r *reader) list(dir string) (string, error) {
	list, err := r.view().List(dir, listedEntries)
	var lines []string
	for _, e := range list.Entries {
		if e.Type == "directory" {
			e.Name += "/"
		}
		lines = append(lines, e.Name)
	}
	return listing(lines, list.Truncated, "The folder is empty."), r.suggest(err)
}

func (r *reader) gitStatusTool() tool {
	return define(loop.Read, "get_git_status", "List uncommitted changes.", func(ctx context.Context, _ struct{}) (string, error) {
		status, err := r.view().GitStatus(ctx)
		if !status.Repository {
			return "The project is not a git repository.", err
		}
		var lines []string
		for _, c := range status.Changes {
			lines = append(lines, c.Status+" "+c.Path)
		}
		return "Branch " + status.Branch + "\n" + listing(lines, status.Truncated, "Nothing is uncommitted."), nil
	}).shownAs("read")
}

func (r *reader) relatedTool() tool {
	type query struct {
		Query string `json:"query"`
	}
	return define(loop.Read, "build_context_pack", "Find the files most related to some words.", func(ctx context.Context, a query) (string, error) {
		return relatedFiles(ctx, r.index, a.Query), nil
	}).shownAs("search")
}

func (r *reader) artifactTool() tool {
	type args struct {
		ID       string `json:"artifact_id"`
		Offset   int    `json:"offset,omitempty"`
		MaxChars int    `json:"max_chars,omitempty" help:"-"`
	}
	return define(loop.Read, "read_context_artifact", "Read on in a shortened result.", func(_ context.Context, a args) (string, error) {
		return r.artifacts.Read(a.ID, a.Offset, min(cmp.Or(max(a.MaxChars, 0), r.sizes.result), r.sizes.result))
	}).selfPaged()
}

func relatedFiles(ctx context.Context, index *loom.Index, query string) string {
	pack := index.Pack(ctx, query)
	if len(pack.Items) == 0 {
		return cmp.Or(pack.Warning, "No file is related to that.")
	}
	return pack.String()
}

func listing(lines []string, truncated bool, empty string) string {
	if truncated {
		lines = append(lines, "[there are more]")
	}
	return cmp.Or(strings.Join(lines, "\n"), empty)
}
