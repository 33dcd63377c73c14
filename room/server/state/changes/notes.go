package changes

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/internal/diff"
	"free4chat-agent/room"
)

const (
	oldSide, newSide = "old", "new"
	// replyBytes is roughly what a comment takes beside its text.
	replyBytes = 200
	maxViewers = 128 // whose marks one Change keeps
)

// Notes are what people have made of a Change. Each method returns new Notes.
type Notes struct {
	Threads []room.Thread       `json:"threads,omitempty"` // oldest first; none is ever removed
	Viewed  map[string][]string `json:"viewed,omitempty"`  // paths, by participant
	Bytes   int                 `json:"bytes,omitempty"`   // of Threads
}

func (n *Notes) thread(id string) (int, error) {
	if i := slices.IndexFunc(n.Threads, func(t room.Thread) bool { return t.ID == id }); i >= 0 {
		return i, nil
	}
	return 0, room.Refuse("unknown_thread", "This Change has no such thread.")
}

// Comment adds a clean comment on c.
func (n Notes) Comment(c *Change, comment room.ChangeComment, by room.Author, now int64) (*Notes, error) {
	n.Threads = slices.Clone(n.Threads)
	at, err := n.thread(comment.ThreadID)
	if comment.ThreadID == "" {
		at, err = len(n.Threads), nil
		n.Threads = append(n.Threads, c.anchor(comment))
		n.Threads[at].ID = "t" + strconv.Itoa(at+1)
		n.Bytes += len(comment.Path) + len(n.Threads[at].Quote)
	}
	if err != nil {
		return nil, err
	}
	if n.Bytes += len(comment.Text) + replyBytes; n.Bytes > room.MaxThreadBytes || len(n.Threads) > room.MaxThreads {
		return nil, room.Refuse("too_many_comments", "A Change holds %d threads and %d KiB of comments. Write in the Task instead.", room.MaxThreads, room.MaxThreadBytes>>10)
	}
	t := &n.Threads[at]
	t.Replies = append(slices.Clip(t.Replies), room.Reply{Author: by, Text: comment.Text, Revision: c.Report.Revision, CreatedAt: now})
	return &n, nil
}

// anchor returns a Thread at the place in the latest revision that a comment names.
func (c *Change) anchor(comment room.ChangeComment) room.Thread {
	t := room.Thread{Path: comment.Path, Line: comment.Line}
	if t.Line == 0 {
		return t
	}
	t.Side, t.Quote = cmp.Or(comment.Side, newSide), comment.Quote
	lines := c.Patch.file(t.Path).side(t.Side)
	if cmp.Or(comment.Digest, c.Report.Digest) == c.Report.Digest {
		if i := slices.Index(lines.numbers, t.Line); i >= 0 {
			t.Quote = room.Cut(lines.texts[i], room.MaxSentence)
		}
		return t
	}
	// The revision that was commented on is gone, so only the text can tell.
	distance := func(line int) int { return max(line-comment.Line, comment.Line-line) }
	t.Outdated = true
	for i, number := range lines.numbers {
		if lines.texts[i] == t.Quote && (t.Outdated || distance(number) < distance(t.Line)) {
			t.Line, t.Outdated = number, false
		}
	}
	return t
}

// Resolve closes a thread in someone's name, or with none opens it again.
func (n Notes) Resolve(threadID, by string) (*Notes, error) {
	at, err := n.thread(threadID)
	if err != nil {
		return nil, err
	}
	n.Threads = slices.Clone(n.Threads)
	n.Threads[at].ResolvedBy = by
	return &n, nil
}

// Mark sets or clears one person's mark on a file of c.
func (n Notes) Mark(c *Change, humanID, path string, viewed bool) (*Notes, error) {
	if c.Patch.file(path) == nil {
		return nil, room.CodeInvalidRequest.Because("This Change has no such file.")
	}
	paths := slices.DeleteFunc(slices.Clone(n.Viewed[humanID]), func(p string) bool { return p == path })
	if viewed {
		paths = append(paths, path)
	}
	marks := map[string][]string{humanID: paths}
	for id, theirs := range n.Viewed {
		if id != humanID && len(marks) < maxViewers {
			marks[id] = theirs
		}
	}
	n.Viewed = marks
	return &n, nil
}

// follow carries the Notes from one revision's patch to the next. Either may be nil.
func (n Notes) follow(before, after *Patch) *Notes {
	n.Threads = slices.Clone(n.Threads)
	moves := map[[2]string]map[int]int{} // by path and side
	for i := range n.Threads {
		t := &n.Threads[i]
		if t.Outdated || t.Path == "" {
			continue
		}
		from := before.file(t.Path)
		to := after.file(t.Path)
		if to == nil && from != nil && from.OldPath != "" { // it may have moved
			to = after.Find(func(f *File) bool { return f.OldPath == from.OldPath })
		}
		key := [2]string{t.Path, t.Side}
		if t.Line > 0 && moves[key] == nil {
			moves[key] = moved(from.side(t.Side), to.side(t.Side))
		}
		line, kept := moves[key][t.Line]
		if t.Outdated = to == nil || t.Line > 0 && !kept; !t.Outdated {
			t.Path, t.Line = to.Name, line
		}
	}

	unchanged := map[string]bool{}
	if before != nil && after != nil {
		digests := map[string]string{}
		for _, f := range before.Files {
			digests[f.Name] = f.Digest
		}
		for _, f := range after.Files {
			unchanged[f.Name] = digests[f.Name] == f.Digest
		}
	}
	n.Viewed = maps.Clone(n.Viewed)
	for id, paths := range n.Viewed {
		n.Viewed[id] = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !unchanged[path] })
	}
	return &n
}

// moved returns the later number of each line that two revisions both show.
func moved(before, after side) map[int]int {
	numbers := map[int]int{}
	from, to := 0, 0
	pair := func(until int) {
		for ; from < until; from, to = from+1, to+1 {
			numbers[before.numbers[from]] = after.numbers[to]
		}
	}
	for _, edit := range diff.Lines(before.texts, after.texts) {
		pair(edit.Start)
		from, to = edit.End, edit.ReplEnd
	}
	pair(len(before.numbers))
	return numbers
}

// Unresolved returns the open threads as the comments of a request by someone.
// Words that are not theirs are led by a name.
func (n *Notes) Unresolved(senderID string) (comments []room.Comment) {
	for _, t := range n.Threads {
		if t.ResolvedBy != "" {
			continue
		}
		var said []string
		if t.Outdated {
			said = append(said, "(This was said of an earlier revision, and may be dealt with.)")
		}
		for _, r := range t.Replies {
			switch {
			case r.Author.Kind == room.Agent:
				said = append(said, r.Author.Name+" (an Agent): "+r.Text)
			case r.Author.ID != senderID || len(t.Replies) > 1:
				said = append(said, r.Author.Name+": "+r.Text)
			default:
				said = append(said, r.Text)
			}
		}
		comments = append(comments, room.Comment{Path: t.Path, Line: t.Line, Side: t.Side, Quote: t.Quote, Text: strings.Join(said, "\n\n")})
	}
	return comments
}
