package work

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/private"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

// Git is asked about this many files in a turn, each for this long. Of any
// other, the name alone decides.
const (
	maxAsked   = 200
	askTimeout = 5 * time.Second
)

// heading finds the file that lines are quoted from, as grep, diff and head name it.
var heading = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:[+-]{3} (?:[ab]/)?|==> )?([^\s:]+)(?::|\t| <==|$)`)
})

// show returns the end of a command's output, as far as a Room may see it.
func (l *Log) show(command, output string) string {
	if output = strings.TrimRight(plain.Text(l.Secrets.String(output)), " \n"); output == "" {
		return ""
	}
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`<>|&;()=", r) })
	if slices.ContainsFunc(words, func(word string) bool { return private.Named(l.Project, word) || l.isPrivate(word) }) {
		return "(Not shown: the command names a private file.)"
	}
	// A line that is only a name, as from ls, gives nothing away.
	quotesPrivate := func(match []string) bool { return match[0] != match[1] && l.isPrivate(match[1]) }
	if slices.ContainsFunc(heading().FindAllStringSubmatch(output, -1), quotesPrivate) {
		return "(Not shown: the output quotes a private file.)"
	}
	if output = l.relative(redact.Labelled(output)); len(output) > room.MaxStepOutput {
		return "…" + strings.ToValidUTF8(output[len(output)-room.MaxStepOutput+1:], "")
	}
	return output
}

// isPrivate reports whether a word is the path of a private file that exists.
func (l *Log) isPrivate(path string) bool {
	project, _ := filepath.EvalSymlinks(l.Project)
	if path = l.relative(path); !filepath.IsAbs(path) {
		path = filepath.Join(project, path)
	}
	if is, asked := l.private[path]; asked {
		return is
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	if len(l.private) == maxAsked {
		return private.Named(l.Project, strings.TrimPrefix(path, project+"/"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	if l.private == nil {
		l.private = map[string]bool{}
	}
	l.private[path] = private.File(ctx, project, path)
	return l.private[path]
}
