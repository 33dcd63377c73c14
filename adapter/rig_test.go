package adapter

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

// rig is a Set of real Adapters, which run in a directory of their own.
type rig struct {
	*Set
	t       *testing.T
	dir     string
	saved   []Registration
	saveErr error
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	testenv.Program(t, "python3", "apt-get install python3")
	g := &rig{t: t, dir: t.TempDir()}
	g.copy("testdata/fickle.py")
	g.open()
	return g
}

func (g *rig) open() {
	g.Set = Open(g.saved, Options{Ledger: proc.Ledger(g.t.TempDir()), OnChange: func() {}, Save: func(all []Registration) error {
		if g.saveErr == nil {
			g.saved = all
		}
		return g.saveErr
	}})
	g.t.Cleanup(g.Close)
	g.Settle(g.t.Context())
}

func (g *rig) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *rig) read(path string) string {
	data, err := os.ReadFile(path)
	g.must(err)
	return string(data)
}

func (g *rig) write(name, content string) {
	g.must(os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o644))
}

func (g *rig) copy(path string) { g.write(filepath.Base(path), g.read(path)) }

func (g *rig) command(words ...string) Registration {
	return Registration{Command: words[0], Args: words[1:], Dir: g.dir, Env: append(os.Environ(), "API_KEY=private"), Timeout: maxTimeout}
}

// fickle returns an Adapter whose name is also its capability's id.
func (g *rig) fickle(name string) Registration {
	r := g.command("python3", "fickle.py", name)
	r.Name = name
	return r
}

func (g *rig) add(r Registration) Status {
	g.t.Helper()
	st, err := g.Register(r)
	g.must(err)
	return st
}

func (g *rig) invoke(ctx context.Context, id, action, args string) (string, error) {
	result, err := g.Invoke(ctx, id, action, json.RawMessage(args), func() error { return nil })
	return string(result), err
}

func (g *rig) do(what string) (string, error) {
	return g.invoke(g.t.Context(), "a", "do", `{"what":"`+what+`"}`)
}

func (g *rig) observe(id string) string {
	g.t.Helper()
	state, err := g.Observe(g.t.Context(), id)
	g.must(err)
	return string(state)
}

// await returns the status of the first Adapter once it is as described.
func (g *rig) await(state State, failures int) (st Status) {
	g.t.Helper()
	testenv.Eventually(g.t, "the Adapter to be "+string(state), func() bool {
		st = g.Statuses()[0]
		return st.State == state && st.Failures >= failures
	})
	return st
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	text, _ := got.(string)
	if err, ok := got.(error); ok {
		text = err.Error()
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}
