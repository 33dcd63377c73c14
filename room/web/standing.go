package web

import "free4chat-agent/room"

// standing is how a Task's state and outcome are put to a person.
type standing struct {
	Label  string
	Detail string
	Mark   string // its icon and colour; only "verified" is green
}

// Icon names the picture of the Mark.
func (s standing) Icon() string { return markIcons[s.Mark] }

var markIcons = map[string]string{
	"working": "spin", "waiting": "dot", "queued": "clock", "verified": "pass", "unverified": "diff",
	"answered": "chat", "failed": "fail", "halted": "halt", "finished": "ring", "known": "warning",
}

var outcomes = map[room.Outcome]standing{
	room.Answered:  {"Answered", "No files changed", "answered"},
	room.Rejected:  {"Rejected", "A card was refused, and no files changed", "halted"},
	room.Expired:   {"Expired", "Nobody answered a card, and no files changed", "halted"},
	room.Cancelled: {"Cancelled", "Stopped before it began", "halted"},
	room.Reverted:  {"Reverted", "Its changes were taken back", "halted"},
	room.Discarded: {"Discarded", "", "halted"},
	room.InReview:  {"In review", "", "waiting"},
	room.Changed:   {"Changed", "", "unverified"},
	room.Applied:   {"Applied", "", "unverified"},
	room.Committed: {"Committed", "", "unverified"},
}

// ended returns the standing of a Task that is no longer open.
func ended(state room.TaskState, result room.Result, holder room.Kind) standing {
	s, told := outcomes[result.Outcome]
	files := ""
	if s.Mark == "unverified" || result.Outcome == room.InReview {
		files = ", files changed"
	}
	switch {
	case s.Mark == "halted":
	case state == room.TaskFailed:
		return standing{Label: "Failed" + files, Mark: "failed"}
	case state == room.TaskInterrupted:
		return standing{Label: "Interrupted" + files, Mark: "halted"}
	case !told && holder == room.Human:
		return standing{Label: "Finished", Mark: "finished"}
	case !told:
		return standing{"Finished", "The Agent did not report what changed", "finished"}
	case s.Mark == "unverified" && result.Verified:
		s.Label, s.Mark = s.Label+", checks passed", "verified"
	case s.Mark == "unverified":
		s.Label += ", not verified"
	}
	return s
}

// Standing says how a step ended its Task.
func (e entry) Standing() standing {
	state := room.TaskFailed
	switch c := e.Collab; {
	case c.Kind == room.Declined:
		return standing{Label: "Declined", Mark: "failed"}
	case c.Kind == room.Completed:
		state = room.TaskCompleted
	case c.Interrupted:
		state = room.TaskInterrupted
	}
	return ended(state, e.Collab.Result, e.Participant.Kind)
}
