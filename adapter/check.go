package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
)

// checkPatience is how long Check lets an Adapter take to exit.
const checkPatience = 5 * time.Second

// Step is one thing that Check tried.
type Step struct {
	Name  string `json:"name"`
	Fault string `json:"fault,omitempty"` // empty if it passed
}

// Report is what Check found.
type Report struct {
	OK         bool             `json:"ok"`
	Capability *room.Descriptor `json:"capability,omitempty"`
	Steps      []Step           `json:"steps"`
	Stderr     string           `json:"stderr,omitempty"`
}

func (r *Report) record(name string, err error) (passed bool) {
	step := Step{Name: name}
	if err != nil {
		step.Fault, r.OK = err.Error(), false
	}
	r.Steps = append(r.Steps, step)
	return err == nil
}

// Check runs an Adapter once without registering it, and tells its author what
// is wrong. It invokes no action, since an action may move something real.
func Check(ctx context.Context, r Registration) Report {
	report := Report{OK: true}
	r, err := r.pinned()
	if !report.record("find the program", err) {
		return report
	}
	stderr := proc.Output{Tail: stderrTailBytes}
	if p, err := launch(r, "", &stderr, ctx.Done()); report.record("list and describe", err) {
		report.Capability = &p.descriptor
		report.exercise(p, r)
		p.stop(exitGrace)
	}
	report.Stderr = plain.Text(stderr.String())
	return report
}

func (r *Report) exercise(p *process, reg Registration) {
	id := p.descriptor.CapabilityID
	if p.descriptor.Observe {
		state, err := p.call(request{Method: "observe", CapabilityID: id}, reg.Timeout)
		if r.record("observe", err) {
			if _, err = room.ResultForApp(id, room.Observe, state); err != nil {
				err = fmt.Errorf("an App would get controller_error: %w", err)
			}
			r.record("give a state that an App may have", err)
		} else if p.broken {
			return
		}
	}

	_, err := p.call(request{Method: "describe", CapabilityID: id}, reg.Timeout)
	if r.record("stay in step", err); p.broken {
		return
	}

	err = nil
	if !p.stop(checkPatience) {
		err = errors.New("it was still running, and had to be killed")
	} else if exit := p.tree.Wait(); exit != nil {
		err = fmt.Errorf("it should exit with status 0, not %w", exit)
	}
	r.record("exit at the end of input", err)
}
