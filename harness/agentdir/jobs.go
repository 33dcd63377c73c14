package agentdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"

	"github.com/google/uuid"

	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/harness/approval"
)

const maxJobs = 64 // the oldest that has ended makes way

// job is a program that runs while the conversation goes on.
type job struct {
	id     string
	labels map[string]string
	cancel context.CancelFunc
	done   chan struct{}
	exit   exit // set before done is closed
}

// jobs owns the Agent's jobs, which end with it.
type jobs struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex // guards list
	list []*job
}

func newJobs() *jobs {
	js := new(jobs)
	js.ctx, js.cancel = context.WithCancel(context.Background())
	return js
}

func (js *jobs) close() {
	js.cancel()
	js.running.Wait()
}

func (js *jobs) submit(c command, labels map[string]string) (string, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if len(js.list) >= maxJobs {
		i := slices.IndexFunc(js.list, (*job).ended)
		if i < 0 {
			return "", fmt.Errorf("%d jobs are running; wait for one first", maxJobs)
		}
		js.list = slices.Delete(js.list, i, i+1)
	}
	ctx, cancel := context.WithCancel(js.ctx)
	j := &job{id: uuid.NewString(), labels: labels, cancel: cancel, done: make(chan struct{})}
	js.list = append(js.list, j)
	js.running.Go(func() {
		defer close(j.done)
		defer cancel()
		j.exit = c.run(ctx)
	})
	return fmt.Sprintf(`{"job_id":%q}`, j.id), nil
}

func (js *jobs) find(id string) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if i := slices.IndexFunc(js.list, func(j *job) bool { return j.id == id }); i >= 0 {
		return js.list[i], nil
	}
	return nil, errors.New("there is no such job; jobs do not outlast a restart")
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// status describes the job. A program that exits with any code is done.
func (j *job) status() (string, error) {
	report := struct {
		Status   string            `json:"status"`
		ExitCode int               `json:"exit_code"`
		Stdout   string            `json:"stdout"`
		Stderr   string            `json:"stderr"`
		Error    string            `json:"error"`
		Labels   map[string]string `json:"labels,omitempty"`
	}{Status: "running", Labels: j.labels}
	if j.ended() {
		report.Status, report.Stdout, report.Stderr = "done", j.exit.stdout, j.exit.stderr
		switch exited, ok := errors.AsType[*exec.ExitError](j.exit.err); {
		case ok:
			report.ExitCode = exited.ExitCode()
		case errors.Is(j.exit.err, context.Canceled):
			report.Status, report.ExitCode = "cancelled", -1
		case j.exit.err != nil:
			report.Status, report.ExitCode, report.Error = "error", -1, j.exit.err.Error()
		}
	}
	data, err := json.Marshal(report)
	return string(data), err
}

func (a *Agent) jobTools() []tool {
	type submission struct {
		Bin string `json:"bin" help:"The tool's name."`
		programInput
		Labels map[string]string `json:"labels,omitempty"`
	}
	submit := define("job_submit", "Starts one of your program tools in the background, and returns its job_id at once.",
		func(s submission) (plan, error) {
			i := slices.IndexFunc(a.Manifest.Tools, func(t manifest.Tool) bool { return t.Name == s.Bin })
			if i < 0 {
				return plan{}, errors.New("bin must be the name of one of your program tools")
			}
			c := a.command(a.Manifest.Tools[i], s.programInput, a.Manifest.JobTimeout)
			return plan{
				tool:   s.Bin, // allowing job_submit must not allow every program
				action: approval.Action{Kind: approval.Execute, Title: "Run " + s.Bin + " in the background", Input: c},
				run:    func(context.Context) (string, error) { return a.jobs.submit(c, s.Labels) },
			}, nil
		})

	type reference struct {
		ID string `json:"job_id"`
	}
	about := func(name, description string, first func(context.Context, *job)) tool {
		return builtIn(name, description, func(ctx context.Context, ref reference) (string, error) {
			j, err := a.jobs.find(ref.ID)
			if err != nil {
				return "", err
			}
			first(ctx, j)
			return j.status()
		})
	}
	return []tool{
		submit,
		about("job_status", "Returns a job's status, and its output once it has ended.", func(context.Context, *job) {}),
		about("job_wait", "Waits for a job to end, and returns its status and output.", func(ctx context.Context, j *job) {
			defer context.AfterFunc(ctx, j.cancel)() // interrupting the wait cancels the job
			<-j.done
		}),
	}
}
