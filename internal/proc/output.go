package proc

import (
	"fmt"
	"strings"
	"sync"
)

// Output is a Writer that keeps the start and the end of what a child prints
// and counts the rest, so that the child is never held up. It may be read while
// the child runs.
type Output struct {
	Head, Tail int // how many bytes to keep of each

	mu         sync.Mutex // guards the fields below
	head, tail []byte     // tail grows to twice its limit between two cuts
	total      int
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += len(p)
	n := min(len(p), o.Head-len(o.head))
	o.head = append(o.head, p[:n]...)
	if o.tail = append(o.tail, p[max(n, len(p)-o.Tail):]...); len(o.tail) > 2*o.Tail {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.Tail:]...)
	}
	return len(p), nil
}

// Len returns how many bytes were written.
func (o *Output) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

// Dropped returns how many bytes were written and not kept.
func (o *Output) Dropped() int { return max(0, o.Len()-o.Head-o.Tail) }

// String returns the bytes that were kept.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.head) + string(o.tail[max(0, len(o.tail)-o.Tail):])
}

// LastLine returns the last kept line that is not blank, which is where most
// programs say why they failed.
func (o *Output) LastLine() string {
	text := strings.TrimSpace(o.String())
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Ends returns the output in at most limit bytes, with a note in place of its
// middle; Head and Tail must each be half of limit or more. It cuts between
// lines where it can, so that no word, and so no secret, is left half
// recognisable.
func (o *Output) Ends(limit int) string {
	const gap = "[... %d bytes left out ...]\n"
	kept, total := o.String(), o.Len()
	half := (limit - len(fmt.Sprintf(gap, total))) / 2
	if total <= limit || half <= 0 {
		return kept[:min(limit, len(kept))]
	}
	head, tail := kept[:half], kept[len(kept)-half:]
	if i := strings.LastIndexByte(head, '\n'); i >= 0 {
		head = head[:i+1]
	}
	if _, rest, _ := strings.Cut(tail, "\n"); rest != "" {
		tail = rest
	}
	return head + fmt.Sprintf(gap, total-len(head)-len(tail)) + tail
}
