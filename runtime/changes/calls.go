package changes

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/acp"
)

// maxCalls bounds the tool calls that are remembered of one turn. Past it, the
// turn counts as one that may have written anywhere.
const maxCalls = 10_000

// maxCommand is how much of a command line is searched for the names of files.
const maxCommand = 2000

// reportDelay is how long after a call has begun to write we may hear of it.
const reportDelay = time.Second

// A command leaves something running by its own words, or by a setting of its tool.
var (
	detached     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^&<>|]&($|[^&>])|\b(nohup|setsid|tmux|screen)\b`) })
	inBackground = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(background|detach)\w*"\s*:\s*true`) })
)

// doings is what a turn's tool calls say of where and when it writes.
type doings struct {
	dir   string
	heard time.Time // of its latest call, or its beginning
	calls []*call
	byID  map[string]*call // the latest, since a Harness may use an id again
}

// call is a tool call that may write.
type call struct {
	kind    string
	status  acp.ToolStatus
	paths   []string // absolute; none for a command, or a tool that does not say
	command string
	lingers bool // it is a command that leaves something running
	ran     span
	// perhaps is a time before that when it may have been running too, or nil.
	perhaps *span
	held    bool // its card is open, or was refused
	allowed bool
}

func isOver(status acp.ToolStatus) bool {
	return status == acp.ToolCompleted || status == acp.ToolFailed
}

// onlyReads leaves out "think", which may be a sub-agent.
func onlyReads(kind string) bool {
	return slices.Contains([]string{"read", "search", "fetch", "switch_mode"}, kind)
}

// report is Watch.Tool. A call that says it only reads counts if it is a command
// that has asked.
func (d *doings) report(tool acp.ToolCall, paths []string, now time.Time) (turned bool) {
	if c := d.find(tool); onlyReads(tool.Kind) && (c == nil || !c.held && !c.allowed) {
		if c != nil && c.kind == "" { // its first report had no kind
			delete(d.byID, tool.ID)
			d.calls = slices.DeleteFunc(d.calls, func(other *call) bool { return other == c })
		}
		d.heard = now
		return false
	}
	_, began := d.update(tool, paths, now)
	return began || isOver(tool.Status)
}

// find returns the call that a report is about, or nil if it is a new one.
func (d *doings) find(tool acp.ToolCall) *call {
	c := d.byID[tool.ID]
	if c != nil && isOver(c.status) && (!isOver(tool.Status) || tool.Kind != c.kind) {
		return nil
	}
	return c
}

func (d *doings) update(tool acp.ToolCall, paths []string, now time.Time) (c *call, began bool) {
	if c = d.find(tool); c == nil {
		c, began = &call{ran: span{from: now.Add(-reportDelay)}}, true
		if isOver(tool.Status) { // it does not say when it began
			c.ran.from = d.heard.Add(-reportDelay)
		}
		if len(d.calls) < maxCalls {
			d.calls, d.byID[tool.ID] = append(d.calls, c), c
		}
	}
	d.heard, c.kind, c.status = now, tool.Kind, tool.Status
	if command := tool.Command(); !tool.ChangesFiles() {
		c.command = cmp.Or(strings.Clone(command[:min(len(command), maxCommand)]), c.command)
		c.lingers = c.lingers || detached().MatchString(command) || inBackground().Match(tool.Input)
	} else if len(paths) > 0 {
		c.paths = paths
	}
	if isOver(tool.Status) {
		c.ran.to = now
	}
	return c, began
}

// hold takes it that a call has written nothing yet, unless it was said to be running.
func (d *doings) hold(tool acp.ToolCall, paths []string, now time.Time) {
	if onlyReads(tool.Kind) && tool.Command() == "" {
		d.report(tool, paths, now)
		return
	}
	c := d.find(tool)
	running := c != nil && c.status == acp.ToolRunning
	if c, _ = d.update(tool, paths, now); c.allowed || c.held {
		return
	}
	if c.held = true; running {
		c.doubt(now)
	} else {
		c.perhaps = nil
	}
}

// decide also doubts the calls that are still pending. They may have been waiting
// for this one, but some Harnesses never say that a call is running.
func (d *doings) decide(id string, allowed bool, now time.Time) {
	if c := d.byID[id]; c != nil && allowed && !c.allowed {
		c.held, c.allowed, c.ran = false, true, span{from: now}
	}
	for _, c := range d.calls {
		if c.status == acp.ToolPending && !c.held && !c.allowed {
			c.doubt(now)
		}
	}
}

// doubt makes it uncertain that the call has been running so far.
func (c *call) doubt(now time.Time) {
	c.perhaps = &span{cmp.Or(c.perhaps, &c.ran).from, now}
	c.ran.from = now
}
