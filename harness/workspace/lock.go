package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"free4chat-agent/internal/safefile"
)

// A blocked flock cannot be cancelled, so Lock polls.
const lockPoll = 50 * time.Millisecond

// Lock waits until every run that asked before, in this process or another,
// has finished changing the project. If it has to wait, it first calls waiting,
// which may be nil. The lock ends with unlock, or with the process.
func (p *Project) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	queue := filepath.Join(string(p.journal()), "queue")
	ticket, ahead, err := takeTicket(queue)
	if err != nil {
		return nil, fmt.Errorf("lock the project in the config directory: %w", cause(err))
	}
	for {
		if ahead = slices.DeleteFunc(ahead, func(n int) bool { return spent(filepath.Join(queue, strconv.Itoa(n))) }); len(ahead) == 0 {
			p.removeStaged() // by a run that was killed
			return func() { ticket.Close() }, nil
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		select {
		case <-ctx.Done():
			ticket.Close()
			return nil, context.Cause(ctx)
		case <-time.After(lockPoll):
		}
	}
}

// takeTicket joins the queue. A ticket is a numbered file, and holds its place
// for as long as it is open. Only a later one removes it, so no number recurs.
func takeTicket(queue string) (ticket *os.File, ahead []int, err error) {
	unlock, err := safefile.Lock(filepath.Join(queue, "next"))
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	if ahead, err = numbered(queue); err != nil {
		return nil, nil, err
	}
	if ticket, err = os.OpenFile(filepath.Join(queue, successor(ahead)), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, nil, err
	}
	if err = unix.Flock(int(ticket.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		ticket.Close()
	}
	return ticket, ahead, err
}

// spent reports whether nobody holds a ticket any more, and then removes it.
func spent(ticket string) bool {
	f, err := os.Open(ticket)
	if err != nil {
		return os.IsNotExist(err)
	}
	defer f.Close()
	if unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
		return false
	}
	_ = os.Remove(ticket)
	return true
}
