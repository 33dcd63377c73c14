package state

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Record is one part of a Room, as JSON. In a list of changes, a nil Value
// deletes the record.
type Record struct {
	Key   string
	Value []byte
}

// ledger finds the records that have changed, so that no operation has to say
// what it touched. In each round it is shown every part of a Room, with a mark:
// a comparable value that differs whenever the part does. It encodes the parts
// whose mark is new, and deletes those that it is no longer shown.
type ledger struct {
	lines   map[part]*line
	round   int64
	shown   int // lines, in this round
	changes []Record
	muted   bool // the records are stored already
}

// part names a record, or a run of numbered ones.
type part struct{ kind, id string }

func (p part) key() string { return p.kind + "/" + p.id }

// at is the key of one record of a run. Keys sort as their numbers do.
func (p part) at(n int64) string { return fmt.Sprintf("%s/%s/%012d", p.kind, p.id, n) }

type line struct {
	round int64
	mark  any // a span for a run
}

// span is the numbers from first up to, but not including, end.
type span struct{ first, end int64 }

func (l *ledger) line(p part) *line {
	found := l.lines[p]
	if found == nil {
		found = &line{}
		l.lines[p] = found
	}
	if found.round != l.round {
		found.round = l.round
		l.shown++
	}
	return found
}

// note shows the ledger one record.
func note[M comparable](l *ledger, p part, mark M, value func() any) {
	line := l.line(p)
	if last, known := line.mark.(M); !known || last != mark {
		line.mark = mark
		l.put(p.key(), value)
	}
}

// noteRun shows it a run of records that never change: new ones come at the
// end, and old ones go from the front.
func (l *ledger) noteRun(p part, first int64, count int, value func(i int) any) {
	line, now := l.line(p), span{first, first + int64(count)}
	last, known := line.mark.(span)
	if known && last == now {
		return
	}
	line.mark = now
	l.drop(p, span{last.first, min(last.end, now.first)})
	l.drop(p, span{max(last.first, now.end), last.end})
	for n := max(last.end, now.first); n < now.end; n++ {
		l.put(p.at(n), func() any { return value(int(n - first)) })
	}
}

func (l *ledger) put(key string, value func() any) {
	if l.muted {
		return
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // or an App's state would come back longer than it may be
	_ = encoder.Encode(value())  // plain data, and payloads that were checked
	l.changes = append(l.changes, Record{key, data.Bytes()})
}

func (l *ledger) drop(p part, s span) {
	for n := s.first; n < s.end; n++ {
		l.changes = append(l.changes, Record{Key: p.at(n)})
	}
}

// audit runs a round, in which show must note every part.
func (l *ledger) audit(show func()) (changes []Record) {
	if l.lines == nil {
		l.lines = map[part]*line{}
	}
	l.round, l.shown = l.round+1, 0
	show()
	if l.shown < len(l.lines) {
		l.sweep()
	}
	changes, l.changes = l.changes, nil
	return changes
}

func (l *ledger) sweep() {
	for p, line := range l.lines {
		if line.round == l.round {
			continue
		}
		delete(l.lines, p)
		if run, ok := line.mark.(span); ok {
			l.drop(p, run)
		} else {
			l.changes = append(l.changes, Record{Key: p.key()})
		}
	}
}

// tail is the mark of a list whose elements are added at the end and never
// come back once removed.
type tail struct {
	length int
	last   any
}

func tailOf[T any](list []*T) tail {
	if len(list) == 0 {
		return tail{}
	}
	return tail{len(list), list[len(list)-1]}
}
