// Package cards puts a Harness's permission requests and questions before
// the people of a Room, and brings their answers back.
//
// Only an approver's choice of an offered option, on a card of that very
// request, approves, and it is in the audit record before the Harness hears it.
// Whatever else happens refuses: a timeout, an interrupt, a card that cannot be
// posted, a record that cannot be written. A request stays open while the link
// is down, and is posted anew when its card expires or the seat changes.
//
// A card belongs to a conversation and lasts as long as the context that it was
// asked with, which need not be a turn's.
//
// What a card shows and what an event means are plain rules (action, approval,
// cardQuestion, taskQuestion). Asker.await is the one loop that acts on them.
package cards

import (
	"context"
	"slices"
	"sync"
	"time"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/store"
)

// recent holds the latest ids of some kind.
type recent []string

func (r *recent) add(id string) {
	const most = 256
	if id != "" && !slices.Contains(*r, id) {
		*r = append((*r)[max(0, len(*r)+1-most):], id)
	}
}

// Seat is the part of a Room that cards are posted to.
type Seat interface {
	RequestPermission(context.Context, room.PermissionRequest) (room.Posted, error)
	Ask(context.Context, room.QuestionRequest) (room.Posted, error)
	Withdraw(context.Context, room.Withdrawal) error
	SendAttachment(context.Context, room.AttachmentArgs) (room.Attachment, error)
	SendCollab(context.Context, room.CollabArgs) (room.Sent, error)
}

// Config connects a Set to its resident.
type Config struct {
	// Seat returns the present seat and what joining it gave. It is called for
	// each post.
	Seat               func() (Seat, room.Joined)
	InstanceID, RoomID string
	Timeout            time.Duration // how long people have to decide or answer
	Secrets            *redact.Secrets
	Record             func(store.Decision) error // returns once the entry is durable
	// Refuse tells a Task, or the Room for an empty id, that something in it
	// had no effect: a click or an answer came too late, or from someone who
	// was not asked. Consume calls it.
	Refuse  func(taskID, text string)
	Notify  func(taskID, text string) // posts a notice
	Changed func()                    // told when the answer of Set.Waiting may have changed
}

// Set holds the open requests of one resident. It is safe for concurrent use
// and has no goroutine: each request runs on its caller's.
type Set struct {
	config Config

	mu            sync.Mutex // guards the fields below, and every open request's state
	open          []*waiter  // oldest first; the ACP client bounds them
	questionTasks recent     // Tasks that were opened to carry a question
	spent         recent     // cards that may have stayed up after their request ended
}

// New returns an empty Set.
func New(config Config) *Set { return &Set{config: config} }

// Consume offers the Set an event, without blocking. It reports whether the
// event was the Set's own, and so is neither a trigger nor context.
func (s *Set) Consume(event room.Event) bool {
	task := room.TaskID(event.ScopeID)
	if event.Collab != nil {
		task = event.Collab.RequestID
	}
	s.mu.Lock()
	taken := slices.ContainsFunc(s.open, func(w *waiter) bool { return w.offer(event) })
	inQuestionTask := slices.Contains(s.questionTasks, task)
	click := event.Permission
	tooLate := click != nil && click.Kind == room.CardResolved && slices.Contains(s.spent, click.RequestID)
	s.mu.Unlock()

	switch {
	case tooLate:
		s.config.Refuse(task, "That choice came after its request had ended, so it did nothing.")
		return true
	case taken, event.Permission != nil, event.Question != nil, event.ActionType == room.ActionPermission:
		return true
	case !inQuestionTask:
		return false
	case !event.Addressed || event.Collab != nil && event.Collab.Kind != room.Completed:
		return true
	}
	s.config.Refuse(task, "This was not passed on: the question is closed, or is for someone else and takes only text. Write in the original conversation instead.")
	return true
}

// Reseated tells the Set that its resident has joined again, which may have
// cost it its cards. They are posted again.
func (s *Set) Reseated() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.open {
		w.reseated = true
		w.wake()
	}
}

// Waiting reports whether a Task, or the Room for an empty id, waits for a person.
func (s *Set) Waiting(taskID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.open, func(w *waiter) bool { return w.taskID == taskID })
}

// Conversation says where requests are to go.
type Conversation struct {
	TaskID  string // empty in the Room conversation
	Project string // paths are shown relative to it
	// Where Project is a copy, either Original is the operator's own folder, or a
	// sandbox shows the copy in its place, and Files is where that is outside.
	Original, Files string
	// GuardsEdits refuses an allowed edit whose file changed while its card waited.
	// Some Harnesses write the text that they had prepared before they asked.
	GuardsEdits bool
	// Freedom returns what needs no card at the moment. Nil stands for None.
	Freedom func() Freedom
	// Change returns the id of the Change so far, which a command will run, or "".
	Change func(context.Context) string
	// Human is the participant who gets the questions in a Room that has no
	// question cards. Without one they are skipped there.
	Human string
	// Again says how to get a card back that timed out, if not by asking the Agent.
	Again string
	// Words returns what a Harness that takes reasons is told with a rejection.
	Words func(ctx context.Context, rejection room.Event) string
}

// Asker serves the requests of one conversation. Its Permission and Question fit
// acp.Handler, and have left nothing behind when they return.
type Asker struct {
	Conversation
	set *Set
}

// In returns the Asker for a conversation.
func (s *Set) In(c Conversation) *Asker { return &Asker{c, s} }

func (a *Asker) notify(text string) { a.set.config.Notify(a.TaskID, a.set.config.Secrets.String(text)) }
