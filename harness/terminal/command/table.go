package command

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/version"
)

// Command is one command, under all of its names.
type Command struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	Hint    string   `json:"arguments"` // its arguments; the words in lower case are completed
	Summary string   `json:"summary"`
	run     func(c call, ctx context.Context, args string) (Output, error)
}

// All lists the commands in the order in which help shows them.
func All() []Command {
	return []Command{
		{"run", nil, "TASK", "Carry out one task", call.task},
		{"diff", nil, "[raw | proposed]", "Review what the last change task applied, or proposed", call.diff},
		{"undo", nil, "[ID | all]", "Take back the latest change, the one with that ID, or all of this session's", relay("undo")},
		{"checkpoints", nil, "", "List the changes that can be undone", relay("checkpoints")},
		{"approvals", nil, "[status | read | ask | edits | auto]", "Show or set what is accepted without asking", call.approvals},
		{"trace", nil, "", "Show the last run's events, commands and output", relay("trace")},
		{"timeline", []string{"flow"}, "", "Show the last run step by step", relay("timeline")},
		{"last", nil, "", "Show the last answer again", call.again},

		{"model", []string{"provider"}, "[PROVIDER/NAME]", "Show or choose the model", call.modelCommand},
		{"models", nil, "[PROVIDER | choose | set | select]", "List the models on offer, or choose one", call.models},
		{"key", nil, "[PROVIDER]", "Store a provider's API key", call.key},
		{"check", nil, "", "Test the project, key, server and model, with no inference", call.check},
		{"config", nil, "", "Show the settings, with keys masked", call.settings},
		{"agents", nil, "[profile MODE | tester | scout | mcp [on | off]]", "Show the roles, turn one on or off, or set the prompt profile", call.agents},
		{"mcp", nil, "[status | add NAME FILE.json | remove NAME | on | off | test NAME | tools NAME [TOOL | --offset N]]", "Manage MCP servers", call.mcp},

		{"dashboard", []string{"dash", "status"}, "", "Show the project, model, mode and session", call.dashboard},
		{"project", nil, "[PATH | set PATH | choose | clear]", "Show or change the project", call.projectCommand},
		{"ls", nil, "[PATH]", "List a folder of the project", call.list},
		{"browse", []string{"files"}, "[PATH]", "Walk through the project's folders and files", call.browse},
		{"open", nil, "[FILE]", "View a file", call.openFile},
		{"cat", nil, "FILE", "Print a file", call.cat},
		{"index", nil, "refresh", "Bring the project's index up to date", call.index},
		{"context", []string{"loom"}, "[QUERY | memory | window [SIZE] | history | compact [STRATEGY] [LIMIT] | reset | on | off]", "Show or shorten what the agent remembers, or what it would find", relay("context")},
		{"sessions", nil, "", "List the project's saved sessions", call.listSessions},
		{"session", nil, "[new | resume [ID] | choose | open [ID] | rename NAME]", "Start, resume or rename a session", call.sessionCommand},

		{"start", []string{"tui", "cli", "terminal", "ui"}, "", "Open the full-screen terminal", call.start},
		{"debug", nil, "[on | off]", "Show or hide the metadata under each answer", call.debugCommand},
		{"clear", nil, "", "Clear the screen; the agent still remembers", onScreen(Output{Clear: true})},
		{"quit", []string{"exit"}, "", "Leave the full-screen terminal", onScreen(Output{Quit: true})},
		{"version", []string{"versions"}, "", "Show the version", call.version},
		{"help", []string{"menu"}, "[QUESTION]", "List the commands and keys, or ask how to use the agent", call.help},
	}
}

// Find looks a command up by any of its names, in any letter case.
func Find(name string) (Command, bool) {
	name = strings.ToLower(name)
	for _, c := range All() {
		if c.Name == name || slices.Contains(c.Aliases, name) {
			return c, true
		}
	}
	return Command{}, false
}

// Words returns the fixed words that the command takes.
func (c Command) Words() []string {
	return slices.DeleteFunc(strings.FieldsFunc(c.Hint, func(r rune) bool { return strings.ContainsRune(" []|", r) }),
		func(word string) bool { return !unicode.IsLower(rune(word[0])) })
}

// ErrUsage marks a command that was given arguments it does not take.
var ErrUsage = errors.New("usage")

// call is a command in progress.
type call struct {
	*Session
	ui UI
}

// Run carries out the command.
func (c Command) Run(ctx context.Context, s *Session, ui UI, args string) (out Output, err error) {
	args = strings.TrimSpace(args)
	if err = ErrUsage; c.Hint != "" || args == "" {
		out, err = c.run(call{s, ui}, ctx, args)
	}
	if errors.Is(err, ErrUsage) {
		err = fmt.Errorf("%w: %s", ErrUsage, s.spell(strings.TrimSpace(c.Name+" "+c.Hint)))
	}
	return out, err
}

// Do carries out a line typed in the TUI. A line that starts with a path, such
// as "/etc/hosts is wrong", is a task and not a command.
func (s *Session) Do(ctx context.Context, ui UI, line string) (Output, error) {
	word, args := cut(line)
	name, slashed := strings.CutPrefix(word, "/")
	if !slashed || strings.ContainsAny(name, "/.") {
		return call{s, ui}.task(ctx, line)
	}
	if name == "" {
		name = "help"
	}
	if c, ok := Find(name); ok {
		return c.Run(ctx, s, ui, args)
	}
	if name == "eval" {
		return Output{}, errors.New("eval runs from a shell: free4chat-agent code eval")
	}
	return Output{}, fmt.Errorf("there is no /%s; /help lists the commands", plain.Cut(name, 40))
}

// Echo returns a line as it may be shown and recalled: without a key that was
// typed after /key.
func Echo(line string) string {
	if word, args := cut(line); word == "/key" {
		name, _ := cut(args)
		return strings.TrimSpace(word + " " + knownProvider(name))
	}
	return line
}

// cut returns the first word in lower case, and the rest as it is.
func cut(text string) (word, rest string) {
	word = strings.TrimSpace(text)
	if i := strings.IndexFunc(word, unicode.IsSpace); i >= 0 {
		word, rest = word[:i], strings.TrimSpace(word[i:])
	}
	return strings.ToLower(word), rest
}

// say is an output of a sentence or two.
func say(format string, args ...any) Output {
	text := fmt.Sprintf(format, args...)
	return Output{Block: render.Text(render.Plain.Of(text)), Data: map[string]string{"message": text}}
}

func row(label, value string, more ...render.Span) render.Row {
	return render.Row{Label: label, Value: append([]render.Span{render.Plain.Of(value)}, more...)}
}

func hint(format string, args ...any) render.Block {
	return render.Text(render.Muted.Of(fmt.Sprintf(format, args...)))
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

var errScreenOnly = errors.New("that command works only in the full-screen terminal: free4chat-agent code")

func onScreen(out Output) func(call, context.Context, string) (Output, error) {
	return func(c call, _ context.Context, _ string) (Output, error) {
		if !c.OnScreen {
			return Output{}, errScreenOnly
		}
		return out, nil
	}
}

func (c call) debugCommand(_ context.Context, args string) (Output, error) {
	switch args = strings.ToLower(args); {
	case !c.OnScreen:
		return Output{}, errScreenOnly
	case args == "on" || args == "off":
		c.debug = args == "on"
	case args != "":
		return Output{}, ErrUsage
	}
	return say("The debug footer is %s.", onOff(c.debug)), nil
}

func (call) version(context.Context, string) (Output, error) {
	out := say("free4chat-agent %s (%s, %s/%s)", version.Number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	out.Data = map[string]string{"version": version.Number, "go": runtime.Version()}
	return out, nil
}

func (c call) help(ctx context.Context, question string) (Output, error) {
	if question != "" {
		return c.answer(ctx, "guide", "/help "+question)
	}
	prefix, closing := "", hint("Each follows `free4chat-agent code`, as do `acp` and `eval`. In the full-screen terminal, each follows a /.")
	if c.OnScreen {
		prefix, closing = "/", render.Table(render.Cyan,
			row("Enter", "Send. Ctrl-J, Shift-Enter or Alt-Enter adds a line"),
			row("Up, Down", "Recall what you sent, as do Ctrl-P and Ctrl-N. Ctrl-R searches it"),
			row("Tab, @", "Complete a command, pick a file"),
			row("PgUp, PgDn", "Scroll, as do the wheel, Ctrl-Home and Ctrl-End"),
			row("Esc, Ctrl-C", "Cancel the run"),
			row("Ctrl-L, Ctrl-D", "Redraw, leave"))
	}
	var rows []render.Row
	for _, command := range All() {
		var also string
		if len(command.Aliases) > 0 {
			also = " (also " + strings.Join(command.Aliases, ", ") + ")"
		}
		rows = append(rows, row(strings.TrimSpace(prefix+command.Name+" "+command.Hint), command.Summary, render.Muted.Of(also)))
	}
	text := render.Spaced(render.Table(render.Cyan, rows...), closing)
	if c.OnScreen {
		return Output{}, c.ui.View(ctx, "Commands and keys", text)
	}
	return Output{Block: text, Data: All()}, nil
}
