package resident

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/scope"
)

// Status returns what the resident is doing.
func (r *Resident) Status() Status {
	c := r.config
	status := Status{
		InstanceID: c.InstanceID, RoomID: r.welcome.RoomID, Name: c.Name, Adapter: c.Harness.Launcher.ID,
		RuntimeHostID: HostID(c.HostSeed, r.welcome.RoomID), Speech: new(c.Media.Speech()), Media: r.voice.media.Status(),
	}
	if c.Lanes > 1 && c.Harness.Launcher.ProcessPerLane {
		status.Adapter += fmt.Sprintf(" (%d isolated lanes)", c.Lanes)
	}
	r.view(func() {
		status.ParticipantID, status.ParticipatingSince, status.Capabilities = r.ParticipantID, r.Since, r.Capabilities
		status.LastError = cmp.Or(r.faults[:]...)
		switch {
		case r.ending != notEnding:
			status.State = Stopped
		case r.faults[linkFault] != "" || status.LastError != "" && len(r.jobs) == 0:
			status.State = Reconnecting
		case len(r.jobs) > 0:
			status.State = InTurn
		default:
			status.State = Waiting
		}
		for _, s := range slices.Concat(r.Scopes.Live, r.Scopes.Released) {
			if s.Session.ID != "" {
				status.HarnessSessions = append(status.HarnessSessions, HarnessSession{s.Name, s.Session.ID, s.Session.Generation})
			}
		}
	})
	slices.SortFunc(status.HarnessSessions, func(a, b HarnessSession) int { return strings.Compare(a.Scope, b.Scope) })
	if err := r.Err(); err != nil {
		status.LastError = r.secrets.String(err.Error())
	}
	return status
}

// Diagnostics returns the state of the queues and processes.
func (r *Resident) Diagnostics() Diagnostics {
	capacity := r.config.Lanes
	if capacity > 1 {
		capacity++ // for Room chat
	}
	e := ExecutionReport{ConfiguredCap: r.config.Lanes, RuntimeCeiling: MaxLanes, ActiveScopes: []string{}, QueuedScopes: []string{}, Tasks: []TaskReport{}}
	h := HarnessReport{Provider: provider(r.config.Harness.Launcher), Capacity: capacity, Lanes: make([]LaneReport, capacity)}
	processes := make([]lanes.Key, capacity)
	for i := range processes {
		processes[i].Lane = i
	}
	r.view(func() {
		e.ActiveLanes, e.UnsentMessages = len(r.jobs), r.mail.backlog()
		for _, s := range r.Scopes.Live {
			if lane := &h.Lanes[s.Lane]; s.Current() != 0 || s.Session.ID != "" && !lane.TurnActive && r.sessionOf(s.Name) != nil {
				*lane = LaneReport{Scope: scopeKey(s.Name), SessionHash: hash(s.Session.ID, 12), SessionGeneration: s.Session.Generation, TurnActive: s.Current() != 0}
				processes[s.Lane] = r.process(s.Name, s.Lane)
			}
			if s.Current() != 0 {
				e.ActiveScopes = append(e.ActiveScopes, scopeKey(s.Name))
			} else if len(s.Queue) > 0 {
				e.QueuedScopes = append(e.QueuedScopes, scopeKey(s.Name))
			}
			if s.Name != scope.Room {
				e.Tasks = append(e.Tasks, r.taskReport(s))
			}
		}
	})
	h.ActiveLanes = e.ActiveLanes
	for i := range h.Lanes {
		lane := &h.Lanes[i]
		state, pid, usage := r.pool.Inspect(processes[i])
		lane.Lane, lane.State, lane.ProviderPid, lane.ProcessGroupID = i, string(state), pid, pid
		lane.ProviderAlive, lane.DescendantCount, lane.RSSKb = state == lanes.Materialized, usage.Descendants, usage.RSS>>10
		if lane.ProviderAlive {
			h.MaterializedLanes++
		}
		if lane.TurnActive {
			lane.State = "running"
		}
	}
	return Diagnostics{Execution: e, Harness: h}
}

func (r *Resident) taskReport(s *scope.Scope) TaskReport {
	t := r.task(s.Name)
	report := TaskReport{
		ScopeKey: scopeKey(s.Name), ScopeKind: "task", State: "idle", QueuedCount: len(s.Waiting()),
		LaneSequence: s.Current(), RetryScheduled: s.Phase == scope.BackingOff, Availability: t.Availability,
	}
	if len(s.Queue) > 0 {
		report.HeadSequence, report.RetryAttempt = s.Queue[0].Event.Seq, s.Queue[0].Failures
	}
	if report.RetryAttempt > 0 {
		report.RetryFailureClass = t.Failure
	}
	if t.Availability != "" {
		report.AvailabilityReason = t.Failure
	}
	switch j := r.jobs[s.Name]; {
	case j != nil && j.witness != nil:
		report.State, report.CurrentTurnSequence = "running", s.Current()
	case j != nil:
		report.State = "preparing"
	case report.RetryScheduled:
		report.State = "retrying"
	case len(s.Queue) > 0:
		report.State = "queued"
	case t.Availability == room.NeedsAttention:
		report.State = "needs_attention"
	case t.Orphaned || t.Availability == room.ControlUnavailable:
		report.State = "blocked"
	}
	return report
}

// provider names a Harness without its path or arguments.
func provider(l acp.Launcher) string {
	if l.ID != acp.CustomID {
		return "builtin:" + l.ID
	}
	name := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, filepath.Base(l.Command))
	return "custom:" + name[:min(len(name), 64)]
}

// scopeKey names a scope in logs and diagnostics.
func scopeKey(name string) string {
	if name == scope.Room {
		return name
	}
	return "task-" + hash(name, 16)
}

func hash(text string, digits int) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

// Unverified returns the ids of the Tasks with changes that no check has passed.
// It works after the resident has ended, and then counts the turns cut short.
func (r *Resident) Unverified() (taskIDs []string) {
	r.view(func() {
		for _, t := range r.Tasks {
			if t.Result.Outcome == room.Changed && !t.Result.Verified {
				taskIDs = append(taskIDs, t.ID)
			}
		}
	})
	return taskIDs
}
