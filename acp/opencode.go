package acp

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/textfile"
)

// prepareOpenCode makes up for OpenCode's database, which no sandbox shows because
// it holds every conversation. It also holds the login to OpenCode's console.
func prepareOpenCode(ctx context.Context, c Config, program proc.Spec, p sandbox.Policy) error {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	stderr := &stderrLog{secrets: c.Secrets}
	run := func(box proc.Sandbox, dir string, stdout io.Writer, args ...string) error {
		spec := program
		spec.Argv, spec.Sandbox, spec.Dir = slices.Concat(program.Argv, args, []string{"--pure"}), box, dir
		spec.Stdout, spec.Stderr = stdout, stderr
		return proc.Run(ctx, spec)
	}
	const noProject = "/" // so that no project's settings are acted on outside

	// Each key and each model's address adds a host to OpenCode's own.
	if len(p.Hosts) == len(c.Sandbox.Policy.Hosts)+1 && slices.ContainsFunc(p.Logins, emptyBesideDatabase) {
		var answer strings.Builder // stays empty in a version with no such login
		_ = run(nil, noProject, &answer, "db", "SELECT 'signed-in' AS login FROM account")
		if strings.Contains(answer.String(), "signed-in") { // it would turn to its free models without a word
			return &Error{Code: CodeSignIn, Text: "OpenCode has only its console login, which a sandbox hides because it is stored with every conversation. " +
				"On its machine, run `opencode auth login`, then try again."}
		}
	}

	id := c.Sandbox.Adopts
	if id == "" || run(c.Sandbox.Box.Under(p), c.Dir, io.Discard, "export", id) == nil { // an earlier start brought it in
		return nil
	}
	exported, err := os.CreateTemp("", "session-*.json")
	if err == nil {
		defer os.Remove(exported.Name())
		defer exported.Close()
		err = run(nil, noProject, exported, "export", id)
	}
	if err == nil {
		const path = "/tmp/session.json"
		err = run(c.Sandbox.Box.Under(p.With(sandbox.ReadOnly(path).From(exported.Name()))), c.Dir, io.Discard, "import", path)
	}
	if err != nil {
		return &Error{Code: CodeStart, Detail: cmp.Or(stderr.tail(), err.Error()), Text: "OpenCode could not copy that session into the sandbox. Choose another, or start a new Task."}
	}
	return nil
}

// emptyBesideDatabase reports whether OpenCode has a database, and no entry in its login file.
func emptyBesideDatabase(login string) bool {
	entries, _ := textfile.Read(login, 1<<20)
	databases, _ := fs.Glob(os.DirFS(filepath.Dir(login)), "opencode*.db")
	return len(databases) > 0 && !strings.Contains(string(entries), `"type"`)
}
