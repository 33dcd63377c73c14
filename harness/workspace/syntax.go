package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/trusted"
)

// errUnchecked means that a parser could not say either way.
var errUnchecked = errors.New("syntax not checked")

// guardSyntax rejects a change that breaks a file's syntax. A file that is
// broken already is exempt, so that it can be mended in steps.
func (p *Project) guardSyntax(ctx context.Context, c *FileChange) error {
	language, parse := p.parserFor(ctx, c.Path)
	if parse == nil {
		return nil
	}
	err := parse(strings.TrimPrefix(c.New, byteOrderMark))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errUnchecked):
		c.note("Its %s syntax was not checked: no working interpreter was found.", language)
		return nil
	case err == nil, c.Kind == Edit && parse(strings.TrimPrefix(c.Old, byteOrderMark)) != nil:
		return nil
	}
	advice := "Correct it and try again."
	if strings.Count(c.New, `\n`) > strings.Count(c.Old, `\n`) {
		advice = `If a literal \n was meant as a line break, send a real one.`
	}
	code := Code("introduced_" + strings.ToLower(language) + "_syntax")
	return reject(code, c.Path, "%s would not be valid %s: %s. %s", c.Path, language, plain.Cut(err.Error(), 400), advice)
}

// parserFor returns no parser for files that are often malformed on purpose:
// test inputs, templates and JSON with comments.
func (p *Project) parserFor(ctx context.Context, rel string) (language string, parse func(string) error) {
	dir, base := path.Split(strings.ToLower(rel))
	under := func(name string) bool { return slices.Contains(strings.Split(dir, "/"), name) }
	switch ext := path.Ext(base); {
	case under("testdata"):
	case ext == ".go":
		return "Go", parseGo
	case ext == ".py" || ext == ".pyi":
		return "Python", func(text string) error { return p.parsePython(ctx, text) }
	case under("templates") || under("fixtures"):
	case ext == ".yaml" || ext == ".yml":
		return "YAML", parseYAML
	case under(".vscode") || under(".devcontainer") || strings.HasPrefix(base, "tsconfig") || strings.HasPrefix(base, "jsconfig"):
	case ext == ".json":
		return "JSON", parseJSON
	}
	return "", nil
}

func parseGo(text string) error {
	_, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	return err
}

func parseJSON(text string) error {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	return err
}

func parseYAML(text string) error {
	// Into a Node, so that unknown tags pass and aliases are not expanded.
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

const (
	pythonTimeout = 20 * time.Second
	pythonParser  = `import ast, sys
try:
    ast.parse(sys.stdin.buffer.read().decode("utf-8", "replace"))
except SyntaxError as e:
    print("line %s: %s (Python %d.%d)" % ((e.lineno, e.msg) + sys.version_info[:2]))`
)

// parsePython asks an interpreter, since only Python knows its current
// grammar. It runs isolated and away from the project, so it imports nothing
// from there.
func (p *Project) parsePython(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, pythonTimeout)
	defer cancel()
	out := proc.Output{Head: 4096}
	err := proc.Run(ctx, proc.Spec{
		Argv: []string{p.trustedPython(), "-I", "-S", "-c", pythonParser}, Dir: "/", Env: trusted.Env(p.dir, "PYENV_ROOT", "PYENV_VERSION"),
		Stdin: strings.NewReader(text), Stdout: &out, Tidy: true,
	})
	switch fault := strings.TrimSpace(out.String()); {
	case err != nil:
		return errUnchecked
	case fault != "":
		return errors.New(fault)
	}
	return nil
}

// trustedPython prefers the installed interpreter that the project's virtual
// environment was made from, whose grammar is the one that matters.
func (p *Project) trustedPython() string {
	base, err := filepath.EvalSymlinks(p.abs(".venv/bin/python"))
	if err == nil && trusted.Outside(p.dir, base) && strings.HasPrefix(filepath.Base(base), "python3") {
		return base
	}
	return trusted.Program(p.dir, "python3")
}
