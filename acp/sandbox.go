package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/sandbox/proxy"
	"free4chat-agent/internal/textfile"
)

// Sandbox is where a Harness runs. Start adds what the launcher needs: its
// program, its model's hosts, its login and sessions, and Config.RoomDir.
type Sandbox struct {
	Box    *sandbox.Box
	Policy sandbox.Policy // the default one, with the copy at the project's path
	// Adopts is a session of the operator's that it is going to load.
	Adopts string
	// Entered, if set, is told the whole policy as the Harness starts.
	Entered func(sandbox.Policy)
}

// needs is what another maker's agent needs in a sandbox. A path is a pattern
// for [sandbox.Operator.Expand], or one that is relative to home.
type needs struct {
	// home is shown as an overlay. So whatever the agent or its commands write
	// there, settings and hooks included, is for this Task alone.
	home     string
	bare     bool // home starts with nothing but the login and what is copied
	overlays []string
	login    string
	copied   []string // files that are not in an overlay
	// hidden is what it remembers of other conversations. A name with no dot is a
	// folder. In a file's, * stands for a version.
	hidden []string
	store  []string // the same, but a Task that continues a session needs all of it
	// session shows, within what is hidden, the one session that a Task continues.
	session func(home, id string) []sandbox.Mount
	// project names the one folder in sessions that is shown, writable.
	sessions string
	project  func(dir string) string
	memory   string // in that folder, and read by its next run outside

	settings     []string // files that may give a model's address
	hosts, quiet string   // allowed, and refused unasked
	anyProvider  bool     // it can use any provider that it has a key for

	// Its chores must raise no card, though they use hosts that a build may want
	// too. calm turns them off by variables, and amend in its first settings file.
	calm  []string
	amend func(settings string) string

	// prepare runs before each start. It is given the agent's program, and the whole policy.
	prepare func(ctx context.Context, c Config, program proc.Spec, p sandbox.Policy) error

	mode string   // in which it neither asks nor starts a sandbox of its own
	env  []string // to the same end
}

// unasked reports whether the Harness is to act without asking.
func (c Config) unasked() bool { return c.Sandbox != nil && c.Mode == "" }

func (c Config) firstMode() string {
	if c.unasked() {
		return c.Launcher.inside.mode
	}
	return cmp.Or(c.Mode, c.Launcher.askMode)
}

func (c Config) enclose(ctx context.Context, argv, environ []string) (proc.Sandbox, error) {
	l := c.Launcher
	o := sandbox.Operator{Environ: environ, Project: c.Dir}
	own := sandbox.Policy{Mounts: o.Program(argv[0])}
	for _, path := range []string{c.Self, c.RoomDir} {
		if path != "" {
			own = own.With(sandbox.ReadOnly(path))
		}
	}
	if l.bridge != (bridge{}) {
		own = own.With(sandbox.ReadOnly(l.bridge.dir(c.StateDir)))
	}
	if l.ID == CustomID {
		own = own.With(o.Arguments(argv[1:])...)
	}
	var needed sandbox.Policy
	var err error
	if l.builtIn {
		needed, err = c.toldNeeds(ctx, argv, environ)
	} else if id := c.Sandbox.Adopts; l.KnowsItsNeeds() && !regexp.MustCompile(`^(\w[\w.:-]*)?$`).MatchString(id) {
		err = fmt.Errorf("%q is not the id of a session", id) // it would go into paths and arguments
	} else {
		needed, err = l.inside.policy(o, id)
	}
	if err != nil {
		return nil, &Error{Code: CodeStart, Detail: err.Error(), Text: l.Name + " cannot be set up in a sandbox. " + l.checkAdvice()}
	}
	whole := c.Sandbox.Policy.And(own).And(needed)
	if l.inside.prepare != nil {
		if err := l.inside.prepare(ctx, c, proc.Spec{Argv: argv[:1], Env: environ, Ledger: c.Ledger}, whole); err != nil {
			return nil, err
		}
	}
	if c.Sandbox.Entered != nil {
		c.Sandbox.Entered(whole)
	}
	return c.Sandbox.Box.Under(whole), nil
}

// toldNeeds asks a built-in Harness, outside the sandbox, what it needs inside.
func (c Config) toldNeeds(ctx context.Context, argv, environ []string) (p sandbox.Policy, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	var stdout strings.Builder
	stderr := &stderrLog{secrets: c.Secrets}
	err = proc.Run(ctx, proc.Spec{
		Argv: append(slices.Clone(argv), "--needs="+c.Sandbox.Adopts), Dir: c.Dir, Env: environ, Stdout: &stdout, Stderr: stderr, Tidy: true,
	})
	if err != nil {
		return p, &Error{Text: cmp.Or(stderr.tail(), err.Error())}
	}
	return p, json.Unmarshal([]byte(stdout.String()), &p)
}

func (n needs) policy(o sandbox.Operator, adopts string) (p sandbox.Policy, err error) {
	home := o.Expand(n.home)
	paths := func(patterns ...string) (paths []string) {
		for _, pattern := range patterns {
			if strings.IndexAny(pattern, "$~") == 0 {
				paths = append(paths, o.Expand(pattern))
			} else if pattern != "" {
				paths = append(paths, filepath.Join(home, pattern))
			}
		}
		return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
	}
	for _, path := range paths(append([]string{n.home}, n.overlays...)...) {
		if n.bare && path == home {
			p = p.With(sandbox.Bare(path))
		} else {
			p = p.With(sandbox.Overlay(path)).With(o.Linked(path)...)
		}
	}
	hidden := n.hidden
	if adopts == "" {
		hidden = slices.Concat(hidden, n.store)
	} else if n.session != nil {
		p = p.With(n.session(home, adopts)...)
	}
	p = p.With(blanks(paths(hidden...))...)
	for _, path := range paths(n.copied...) {
		if data, err := os.ReadFile(path); err == nil {
			p = p.With(sandbox.File(path, data))
		}
	}
	for _, dir := range paths(n.sessions) {
		p, dir = p.With(sandbox.Private(dir)), filepath.Join(dir, n.project(o.Project))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return p, err
		}
		if p = p.With(sandbox.Writable(dir)); n.memory != "" {
			p = p.With(sandbox.Overlay(filepath.Join(dir, n.memory)))
		}
	}
	p.Logins, p.Hosts, p.Refused, p.Env = paths(n.login), proxy.Hosts(n.hosts), proxy.Hosts(n.quiet), n.calm

	settings := strings.Join(o.Environ, "\n")
	for i, path := range paths(n.settings...) {
		text, err := textfile.Read(path, 1<<20) // the agent itself reports a file that it cannot read
		settings += "\n" + string(text)
		if i == 0 && n.amend != nil && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			p = p.With(sandbox.File(path, []byte(n.amend(string(text)))))
		}
	}
	p.Hosts = append(p.Hosts, proxy.Endpoints(baseURLs(settings)...)...)
	if n.anyProvider || n.home == "" {
		for _, path := range p.Logins {
			text, _ := textfile.Read(path, 1<<20)
			settings += "\n" + string(text)
		}
		p.Hosts = append(p.Hosts, providerHosts(settings, o.Environ)...)
	}
	return p, nil
}

// earlyVersions is up to which version a file is hidden before it exists.
const earlyVersions = 12

// blanks hides what the patterns of [needs.hidden] name, even if the operator's own
// run of the agent makes it only later.
func blanks(patterns []string) (mounts []sandbox.Mount) {
	for _, pattern := range patterns {
		dir, name := filepath.Split(pattern)
		if !strings.Contains(name, ".") {
			mounts = append(mounts, sandbox.Private(pattern))
			continue
		}
		names, _ := fs.Glob(os.DirFS(dir), name+"*") // the patterns are ours
		for version := range earlyVersions {
			names = append(names, strings.Replace(name, "*", strconv.Itoa(version+1), 1))
		}
		for _, name := range slices.Compact(names) {
			mounts = append(mounts, sandbox.Blank(dir+name))
			if ext := filepath.Ext(name); ext == ".db" || ext == ".sqlite" {
				mounts = append(mounts, sandbox.Blank(dir+name+"-wal"), sandbox.Blank(dir+name+"-shm"), sandbox.Blank(dir+name+"-journal"))
			}
		}
	}
	return mounts
}

// baseURLs finds the models' addresses in variables, JSON, TOML or YAML.
func baseURLs(settings string) (addresses []string) {
	comment := regexp.MustCompile(`(?m)^\s*(#|//).*`)
	address := regexp.MustCompile(`(?i)(?:base_?url|api_?base|(?:openai|anthropic|ollama)_host)["']?\s*[:=]\s*["']?(https?://[^\s"',}]+)`)
	for _, found := range address.FindAllStringSubmatch(comment.ReplaceAllString(settings, ""), -1) {
		addresses = append(addresses, found[1])
	}
	return addresses
}

// providerHosts returns the hosts of each provider that has a key in the
// variables or settings, or an entry in a login.
func providerHosts(settings string, environ []string) (hosts []proxy.Host) {
	for line := range strings.Lines(strings.TrimSpace(providers)) {
		names, list, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(names) {
			key := strings.ToUpper(name) + "_API_KEY"
			if env.Get(environ, key) != "" || regexp.MustCompile(`(?m)^(export )?`+key+`(=|: )\S|"`+name+`"\s*:\s*[{[]`).MatchString(settings) {
				hosts = append(hosts, proxy.Hosts(list)...)
			}
		}
	}
	return hosts
}
