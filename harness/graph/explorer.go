package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// Results are plain text, not JSON: a small model that reads escaped code
// tends to write it back escaped.

const (
	smallReadChars = 4000
	listedEntries  = 200
)

// reveal asks a person before a file that usually holds secrets is read.
func (r *run) reveal(ctx context.Context, role task.Role, path string) error {
	action := approval.Action{
		Kind: approval.Read, Title: "Read " + path, Input: map[string]string{"path": path},
		Note: "This file usually holds secrets. The model will see it, and may repeat it.",
	}
	return r.gate(ctx, role, action, func() error {
		r.project = r.project.Revealing(path)
		return nil
	})
}

// revealing calls try, and once more if it met a secret file that a person then reveals.
func revealing[T any](ctx context.Context, r *run, role task.Role, try func() (T, error)) (T, error) {
	value, err := try()
	if rejection, ok := errors.AsType[*workspace.Rejection](err); ok && rejection.Code == workspace.SecretFile {
		if err := r.reveal(ctx, role, rejection.Path); err != nil {
			return value, err
		}
		return try()
	}
	return value, err
}

// suggest adds the likeliest real files to the refusal of a path that does not
// exist. A small model that has guessed once tends to guess on.
func (r *run) suggest(err error) error {
	rejection, ok := errors.AsType[*workspace.Rejection](err)
	if !ok || rejection.Code != workspace.NotFound {
		return err
	}
	nearest := r.session.project.index.Nearest(rejection.Path)
	if len(nearest) == 0 {
		return err
	}
	helpful := *rejection
	helpful.Message += " The nearest files that do exist: " + plain.Line(strings.Join(nearest, ", "))
	return &helpful
}

// asMiss lets the model go on after a look-up that the workspace refused.
func asMiss(err error) error {
	if rejection, ok := errors.AsType[*workspace.Rejection](err); ok {
		return miss{fmt.Errorf("%s: %w", rejection.Code, err)}
	}
	return err
}

func (r *run) readFile(role task.Role) tool {
	type args struct {
		Path      string `json:"path"`
		StartLine int    `json:"start_line,omitempty"`
		EndLine   int    `json:"end_line,omitempty"`
	}
	return define(role, task.ReadWorkspace, "read_file", "Read a text file.", func(ctx context.Context, a args) (string, error) {
		// Coder copies what it reads, so it gets no line numbers.
		req := workspace.ReadRequest{Path: a.Path, StartLine: max(a.StartLine, 0), EndLine: max(a.EndLine, 0), Numbered: role != task.Coder}
		if r.model.Spec().Profile == model.Small {
			req.MaxChars = smallReadChars
		}
		e, err := revealing(ctx, r, role, func() (workspace.Excerpt, error) { return r.project.Read(req) })
		if err != nil {
			return "", asMiss(r.suggest(err))
		}
		if !slices.Contains(r.read, e.Path) {
			r.read = append(r.read, e.Path)
		}
		if role == task.Coder {
			r.revisions[e.Path] = e.Revision
		}
		header := fmt.Sprintf("%s lines %d-%d of %d revision=%s", e.Path, e.StartLine, e.EndLine, e.TotalLines, e.Revision)
		if e.Truncated {
			header += fmt.Sprintf(" truncated=true partial_line=%t next_line=%d", e.PartialLine, e.NextLine)
		}
		return header + "\n" + e.Content, nil
	}).shownAs("read").selfPaged()
}

func (r *run) listDirectory(role task.Role) tool {
	type args struct {
		Path string `json:"path,omitempty"`
	}
	return define(role, task.ReadWorkspace, "list_directory", "List a folder.", func(_ context.Context, a args) (string, error) {
		list, err := r.project.List(cmp.Or(a.Path, "."), listedEntries)
		if err != nil {
			return "", asMiss(r.suggest(err))
		}
		var lines []string
		for _, e := range list.Entries {
			if e.Type == "directory" {
				e.Name += "/"
			}
			lines = append(lines, e.Name)
		}
		return listing(lines, list.Truncated, "The folder is empty."), nil
	}).shownAs("read")
}

func (r *run) searchRegex(role task.Role) tool {
	type args struct {
		Pattern    string `json:"pattern"`
		Path       string `json:"path,omitempty"`
		FileFilter string `json:"file_filter,omitempty"`
	}
	return define(role, task.ReadWorkspace, "search_regex", "Find matching lines in the project.", func(ctx context.Context, a args) (string, error) {
		found, err := revealing(ctx, r, role, func() (workspace.Matches, error) {
			return r.project.Search(ctx, workspace.Query{Pattern: a.Pattern, Path: a.Path, FileFilter: a.FileFilter})
		})
		if err != nil {
			return "", asMiss(r.suggest(err))
		}
		return found.String(), nil
	}).shownAs("search")
}

func (r *run) gitStatus(role task.Role) tool {
	return define(role, task.ReadWorkspace, "get_git_status", "List uncommitted changes.", func(ctx context.Context, _ struct{}) (string, error) {
		status, err := r.project.GitStatus(ctx)
		if err != nil {
			return "", miss{err}
		}
		if !status.Repository {
			return "The project is not a git repository.", nil
		}
		var lines []string
		for _, c := range status.Changes {
			lines = append(lines, c.Status+" "+c.Path)
		}
		return "Branch " + status.Branch + "\n" + listing(lines, status.Truncated, "Nothing is uncommitted."), nil
	}).shownAs("read")
}

func (r *run) contextPack(role task.Role) tool {
	type args struct {
		Query string `json:"query"`
	}
	return define(role, task.ReadWorkspace, "build_context_pack", "Find the files most related to some words.", func(ctx context.Context, a args) (string, error) {
		return r.relatedFiles(ctx, a.Query), nil
	}).shownAs("search")
}

func (r *run) relatedFiles(ctx context.Context, query string) string {
	pack := r.session.project.index.Pack(ctx, query)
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
