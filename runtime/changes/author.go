package changes

import (
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// span is a stretch of time, with both its ends. One that goes on has no to.
type span struct{ from, to time.Time }

func (s span) reaches(t time.Time) bool { return s.to.IsZero() || !s.to.Before(t) }

func (s span) meets(other span) bool { return s.reaches(other.from) && other.reaches(s.from) }

// claims are what some calls may have done to one file, at one time.
type claims struct {
	running  bool // or perhaps running
	anywhere bool // one that is running does not say what it writes
	named    bool
	hinted   bool // its command line has the file's name
	doubted  bool // one that perhaps was running names it, or does not say
	after    bool // a command that lingers has run by then
}

func claimsOn(path string, during span, all ...*doings) (found claims) {
	for _, d := range all {
		if len(d.calls) == maxCalls {
			found.running, found.anywhere = true, true
		}
		for _, c := range d.calls {
			if !c.held && c.ran.meets(during) {
				found.running, found.anywhere = true, found.anywhere || c.paths == nil
				found.named = found.named || slices.Contains(c.paths, path)
				found.hinted = found.hinted || strings.Contains(c.command, filepath.Base(path))
			}
			if c.perhaps != nil && c.perhaps.meets(during) {
				found.running, found.doubted = true, found.doubted || c.paths == nil || slices.Contains(c.paths, path)
			}
			found.after = found.after || c.lingers && !c.held && during.reaches(c.ran.from)
		}
	}
	return found
}

// author is whose work a file's change is, going by the calls that were running.
type author int

const (
	nobody        author = iota
	nobodyOrStray        // or a process that one of this turn's commands left running
	thisTurn
	anotherTurn
	maybeThisTurn
)

// authorBy puts a call that names the file before one that may write anywhere, and
// that before an edit of other files, whose formatter or link may have reached it.
func authorBy(mine, theirs claims) author {
	switch {
	case mine.named && (theirs.named || theirs.hinted):
		return maybeThisTurn
	case mine.named:
		return thisTurn
	case mine.doubted && !theirs.named:
		return maybeThisTurn
	case theirs.named, theirs.anywhere && !mine.anywhere:
		return anotherTurn
	case !mine.running && mine.after:
		return nobodyOrStray
	case !mine.running:
		return nobody
	case theirs.anywhere, theirs.doubted, !mine.anywhere:
		return maybeThisTurn
	}
	return thisTurn
}
