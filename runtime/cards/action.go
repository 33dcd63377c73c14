package cards

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

// action is a permission request as people may see it: whole, redacted, and
// with paths relative to the project.
type action struct {
	title, kind, summary string
	review               room.Review
	targets              map[string]string // what another tool's input names, as card details
}

// describer turns one request into an action.
type describer struct {
	project  string
	original string // as in Conversation
	outside  string // Conversation.Files
	secrets  *redact.Secrets
	context  int // lines around each change; zero for the usual three
	redacted bool
	caveats  []string
}

func (d *describer) describe(request acp.PermissionRequest) action {
	call, in := request.Call, parseInput(request.Call.Input)
	title := request.Title
	if call.Kind != "execute" { // there it is often the command, which stays exact
		title = strings.ReplaceAll(title, filepath.Clean(d.project)+"/", "")
	}
	a := action{
		title: cmp.Or(strings.TrimSpace(plain.Line(d.hide(title))), "Use a tool"),
		kind:  room.Cut(plain.Line(d.hide(call.Kind)), room.MaxCardKind),
	}
	a.review.Files = d.files(call, in)
	a.review.Command = d.command(in)
	notes := append([]string{request.Summary, in.takeText("description")}, call.Notes...)
	if boundary := in.takeText("boundary"); boundary != "" {
		notes = append(notes, "Runs on: "+boundary+".")
	}
	notes = slices.DeleteFunc(plain.Distinct(notes), func(note string) bool { return note == request.Title })
	a.summary = d.hide(strings.Join(notes, "\n"))
	if len(a.review.Files) == 0 && a.review.Command == nil {
		a.targets = d.targets(call, in)
	}
	a.review.Input = d.rest(in)

	// What is too long for its place on the card moves to where it fits.
	if room.Length(a.summary) > room.MaxCardSummary {
		a.review.Input, a.summary = strings.TrimSpace(a.summary+"\n\n"+a.review.Input), ""
	}
	if room.Length(a.title) > room.MaxCardTitle && (a.review.Command == nil || plain.Line(a.review.Command.Line) != a.title) {
		a.review.Input = strings.TrimSpace(a.title + "\n\n" + a.review.Input)
	}
	a.title = room.Cut(a.title, room.MaxCardTitle)

	switch {
	case call.ChangesFiles() && len(a.review.Files) == 0:
		d.warn("The Harness sent no diff, so this card cannot show what would change.")
	case a.kind == "execute" && a.review.Command == nil:
		d.warn("The Harness did not send the exact command.")
	}
	if d.redacted {
		d.warn("A credential is hidden here as %s. The real action has its value. If it is no secret, pass its variable with --agent-plain-env.", redact.Mark)
	}
	a.review.Caveats = d.caveats
	a.review.Fingerprint = a.fingerprint()
	return a
}

func (d *describer) warn(format string, args ...any) {
	d.caveats = append(d.caveats, fmt.Sprintf(format, args...))
}

func (d *describer) hide(text string) string {
	hidden := d.secrets.String(text)
	d.redacted = d.redacted || hidden != text
	return hidden
}

func (d *describer) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.project, path)
}

// relative returns the path to show, and warns of one outside the project. An
// agent may name the project by its real path where we have a link to it.
func (d *describer) relative(path string) string {
	path = d.absolute(path)
	resolved, _ := filepath.EvalSymlinks(d.project)
	for _, root := range []string{d.project, resolved} {
		if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
			return d.hide(rel)
		}
	}
	outside := " is outside the project."
	if d.original != "" && Within(d.original, path) {
		outside = " is in the operator's own files, not in this conversation's copy. A write to it skips the review, and cannot be reverted."
	}
	path = d.hide(path)
	if outside = plain.Line(path) + outside; !slices.Contains(d.caveats, outside) {
		d.caveats = append(d.caveats, outside)
	}
	return path
}

func (d *describer) command(in input) *room.Command {
	c := &room.Command{Line: in.takeText("command")}
	if !in.take("argv", &c.Argv) && c.Line == "" {
		in.take("command", &c.Argv)
	}
	for i, word := range c.Argv {
		c.Argv[i] = d.hide(word)
	}
	if c.Line = cmp.Or(d.hide(c.Line), plain.Shell(c.Argv...)); c.Line == "" {
		return nil
	}
	if cwd := in.takeText("cwd"); cwd != "" {
		c.Cwd = d.relative(cwd)
	}
	in.take("env", &c.Env)
	for name, value := range c.Env {
		c.Env[name] = d.hide(value)
	}
	in.take("inherited_env", &c.Inherited)
	c.Inherited = slices.DeleteFunc(c.Inherited, func(name string) bool { _, set := c.Env[name]; return !set })
	c.Purpose = d.hide(in.takeText("purpose"))
	in.take("timeout_seconds", &c.TimeoutSeconds)
	in.take("max_output_bytes", &c.MaxOutputBytes)
	return c
}

// targetKeys are the entries of an input that may name each kind of target.
var targetKeys = map[string][]string{
	"url":    {"url", "uri"},
	"host":   {"host", "hostname"},
	"server": {"server", "serverName"},
	"glob":   {"glob", "pattern"},
	"path":   {"path", "filePath", "file_path", "filesystemPath", "filesystem_path"},
}

// targets takes from the input what a tool would touch.
func (d *describer) targets(call acp.ToolCall, in input) map[string]string {
	targets := map[string]string{}
	for name, keys := range targetKeys {
		key := keys[max(0, slices.IndexFunc(keys, func(key string) bool { return in.text(key) != "" }))]
		value := in.text(key)
		if name == "path" {
			value = d.paths(append([]string{value}, call.Paths...))
		}
		if value = plain.Line(d.hide(value)); value != "" && room.Length(value) <= room.MaxDetailValue {
			targets[name] = value
			in.takeText(key)
		}
	}
	return targets
}

func (d *describer) paths(paths []string) string {
	var shown []string
	for _, path := range paths {
		if path != "" {
			shown = append(shown, d.relative(path))
		}
	}
	return strings.Join(plain.Distinct(shown), ", ")
}

// rest returns the part of the input that has no other place on the card, so
// that no argument, such as one that turns off a sandbox, goes unseen.
func (d *describer) rest(in input) string {
	if len(in) == 0 {
		return ""
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(d.hideAll(in.values())) // it came from JSON
	return strings.TrimSpace(text.String())
}

// hideAll redacts decoded JSON, since escapes would disguise a secret.
func (d *describer) hideAll(value any) any {
	switch v := value.(type) {
	case string:
		return d.hide(v)
	case []any:
		for i := range v {
			v[i] = d.hideAll(v[i])
		}
	case map[string]any:
		hidden := make(map[string]any, len(v))
		for key, item := range v {
			hidden[d.hide(key)] = d.hideAll(item)
		}
		return hidden
	}
	return value
}

// fingerprint ties a card to its audit entry. It covers the redacted action,
// so it cannot be used to test guesses at a secret.
func (a action) fingerprint() string {
	encoded, _ := json.Marshal([]any{a.title, a.kind, a.summary, a.targets, a.review}) // plain data
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// vague reports whether a card would ask people to run they know not what.
func (a action) vague() bool {
	generic := []string{"use a tool", "command", "execute", "execute command", "execute tool", "run", "run command", "run tool"}
	return a.kind == "execute" && a.review.Command == nil && a.summary == "" && a.review.Input == "" && len(a.targets) == 0 &&
		slices.Contains(generic, strings.ToLower(strings.Join(strings.Fields(a.title), " ")))
}

// what is the action in one line, for the audit record.
func (a action) what() string {
	if a.review.Command != nil {
		return plain.Line(a.review.Command.Line)
	}
	if len(a.review.Files) == 0 {
		return a.title
	}
	changes := make([]string, len(a.review.Files))
	for i, f := range a.review.Files {
		changes[i] = plain.Line(fmt.Sprintf("%s +%d -%d", strings.TrimPrefix(f.OldPath+" -> "+f.Path, " -> "), f.Added, f.Removed))
	}
	if len(changes) > 1 {
		changes[0] = fmt.Sprint(len(changes), " files: ", changes[0])
	}
	return strings.Join(changes, ", ")
}

// budget is how large a review may be before its caveats.
const budget = room.MaxReviewBytes - 64<<10

// fit brings a review within a Room's limits, and says what that cost.
func fit(r *room.Review) {
	const (
		maxText  = budget / 4
		maxNamed = 10 // of the diffs that are left out
	)
	warn := func(format string, args ...any) { r.Caveats = append(r.Caveats, fmt.Sprintf(format, args...)) }
	if extra := len(r.Files) - room.MaxReviewFiles; extra > 0 {
		r.Files = r.Files[:room.MaxReviewFiles]
		warn("%d more files would change and are not shown.", extra)
	}
	if r.Size() <= budget {
		return
	}
	if len(r.Input) > maxText {
		r.Input = strings.ToValidUTF8(r.Input[:maxText], "")
		warn("The input is too long: only its start is shown.")
	}
	if c := r.Command; (&room.Review{Command: c}).Size() > maxText {
		c.Line, c.Argv, c.Env, c.Inherited = strings.ToValidUTF8(c.Line[:min(len(c.Line), maxText)], ""), nil, nil, nil
		warn("The command is too long: only its start is shown.")
	}
	omitted := 0
	for r.Size() > budget && len(r.Files) > 0 {
		largest := &r.Files[0]
		for i := range r.Files {
			if len(r.Files[i].Diff) > len(largest.Diff) {
				largest = &r.Files[i]
			}
		}
		if largest.Diff == "" {
			return // the Room will refuse it, and so the action is refused
		}
		largest.Diff = ""
		if omitted++; omitted <= maxNamed {
			warn("The diff of %s (+%d -%d) is too large to show.", plain.Cut(plain.Line(largest.Path), 200), largest.Added, largest.Removed)
		}
	}
	if omitted > maxNamed {
		warn("The diffs of %d more files are left out, since the change is too large for one card.", omitted-maxNamed)
	}
}
