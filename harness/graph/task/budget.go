package task

import "fmt"

// Meter counts one thing that a run spends.
type Meter struct {
	What     string
	Variable string // the one that sets the limit, if any
	Limit    int    // zero: none
	Used     int

	rounds int // how often a person has said to go on
}

// Spent reports whether nothing is left.
func (m *Meter) Spent() bool { return m.Limit > 0 && m.Used >= m.allowance() }

func (m *Meter) allowance() int { return m.Limit * (m.rounds + 1) }

// Add counts n more, and returns a warning if that passes four fifths.
func (m *Meter) Add(n int) (warning string) {
	m.Used += n
	if near := m.allowance() - m.Limit/5; m.Limit > 0 && m.Used >= near && m.Used-n < near {
		return fmt.Sprintf("%d of %d %s used", m.Used, m.allowance(), m.What)
	}
	return ""
}

// Extend allows as much again.
func (m *Meter) Extend() { m.rounds = m.Used / m.Limit }

// Reached says that the run is at this limit.
func (m *Meter) Reached() string {
	text := fmt.Sprintf("the run reached its limit of %d %s", m.allowance(), m.What)
	if m.Variable != "" {
		text += fmt.Sprintf(" (PROTOAGENT_%s raises it)", m.Variable)
	}
	return text
}

// The suggested answers to the question whether to go on.
const (
	GoOn = "Go on"
	Halt = "Stop"
)

var halts = lazy(`^(?:n|no|nope|stop|halt|enough)(?:$|[.,!]| here| now| there)`)

// Halts reports whether an answer to that question is a no. Any other answer is
// passed to the model, which can read what this cannot.
func Halts(answer string) bool { return answer == "" || halts().MatchString(normal(answer)) }
