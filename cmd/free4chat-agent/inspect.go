package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"free4chat-agent/acp"
	"free4chat-agent/internal/version"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/resident"
)

// object is a JSON object of a report.
type object = map[string]any

// put sets key unless value is empty.
func put(o object, key, value string) {
	if value != "" {
		o[key] = value
	}
}

// roomID reads a Room id or link.
func roomID(target string) string {
	if link, err := room.ParseLink(target); err == nil {
		return link.RoomID
	}
	return target
}

func newReadinessCommand() *cobra.Command {
	var target, agent string
	cmd := &cobra.Command{
		Use:     "readiness",
		Short:   "Report, as JSON, whether the Runtime, speech, a Harness and a Room are ready",
		Example: `  free4chat-agent readiness --room blue-heron --agent codex`,
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			runtime := object{"ready": true, "runtime": "go", "version": version.Number}
			speech := speechSettings(dir).Load()
			report := object{
				"runtime": runtime,
				"media":   object{"engine": "pion", "supported": true, "ready": true},
				"speech":  object{"stt": speech.STT, "tts": speech.TTS},
			}
			if launcher, err := acp.Lookup(agent); err == nil {
				p := probe(cmd.Context(), dir, launcher)[0]
				harness := object{"id": p.ID, "ready": p.Ready}
				put(harness, "note", p.Note)
				report["harness"] = harness
			}
			if target != "" {
				var residents []daemon.Status
				info, err := daemon.Handshake(cmd.Context(), dir)
				if err == nil {
					runtime["daemonVersion"] = info.DaemonVersion
					residents, err = daemon.Call(cmd.Context(), dir, daemon.OpStatus, daemon.None{})
				}
				if err != nil {
					remark(cmd, errorLine(err))
				}
				runtime["ready"], runtime["daemonReady"] = err == nil, err == nil
				report["room"] = roomReadiness(roomID(target), residents)
			}
			return printJSON(cmd, report)
		}),
	}
	cmd.Flags().StringVar(&target, "room", "", "also say whether an Agent here is in the Room with this `ID`")
	cmd.Flags().StringVar(&agent, "agent", "", "also probe the Harness with this `ID`")
	return cmd
}

func roomReadiness(id string, residents []daemon.Status) object {
	for _, s := range residents {
		if s.RoomID == id && s.ParticipantID != "" && s.State != resident.Stopped {
			return object{"joined": true, "roomId": id, "instanceId": s.InstanceID, "participantId": s.ParticipantID}
		}
	}
	return object{"joined": false, "roomId": id, "reason": "not_joined"}
}

func newProvenanceCommand() *cobra.Command {
	var instance, target string
	cmd := &cobra.Command{
		Use:   "provenance",
		Short: "Report, as JSON, whether this program and the running daemon are the same build",
		Args:  cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			p := provenance{own: daemon.Own(dir), instance: instance, roomID: roomID(target)}
			var infoErr, statusErr error
			p.daemon, infoErr = daemon.Identify(cmd.Context(), dir)
			if errors.Is(infoErr, daemon.ErrNoAnswer) {
				remark(cmd, errorLine(infoErr))
			} else {
				p.residents, statusErr = daemon.Call(cmd.Context(), dir, daemon.OpStatus, daemon.None{})
			}
			p.reachable = errors.Join(infoErr, statusErr) == nil
			return printJSON(cmd, p.report())
		}),
	}
	instanceVar(cmd, &instance, "also look for the Agent with this instance `ID`")
	cmd.Flags().StringVar(&target, "room", "", "also look for an Agent in the Room with this `ID`")
	cmd.MarkFlagsMutuallyExclusive("instance", "room")
	return cmd
}

type provenance struct {
	own, daemon      daemon.Info
	reachable        bool
	residents        []daemon.Status
	instance, roomID string // at most one is set
}

func (p provenance) report() object {
	describe := func(o object, info daemon.Info) object {
		put(o, "daemonVersion", info.DaemonVersion)
		put(o, "buildIdentity", info.BuildIdentity)
		put(o, "runtimeRootIdentity", info.RuntimeRootIdentity)
		return o
	}
	report := object{
		"schema": 1,
		"cli":    describe(object{"binaryName": filepath.Base(os.Args[0])}, p.own),
		"daemon": describe(object{"reachable": p.reachable, "residentCount": p.daemon.ResidentCount}, p.daemon),
	}
	matches := 1 // of no selector
	if p.instance != "" || p.roomID != "" {
		found := slices.DeleteFunc(slices.Clone(p.residents), func(s daemon.Status) bool {
			return s.InstanceID != p.instance && (p.roomID == "" || s.RoomID != p.roomID)
		})
		matches = len(found)
		selected := object{"kind": "room", "matched": matches > 0, "matchCount": matches}
		if p.instance != "" {
			selected["kind"] = "instance"
		}
		if matches == 1 {
			put(selected, "runtimeRootIdentity", p.daemon.RuntimeRootIdentity)
			put(selected, "runtimeHostId", found[0].RuntimeHostID)
		}
		report["selected"] = selected
	}
	switch {
	case p.reachable && (p.daemon.Differs(p.own) != "" || matches == 0):
		report["decision"] = "mismatch"
	case !p.reachable, p.own.BuildIdentity == "", p.daemon.BuildIdentity == "",
		p.daemon.ResidentCount != len(p.residents), matches > 1:
		report["decision"] = "ambiguous"
	default:
		report["decision"] = "valid"
	}
	return report
}

func newDiagnosticsCommand() *cobra.Command {
	var query daemon.For[int]
	cmd := &cobra.Command{
		Use:     "diagnostics",
		Short:   "Show each Agent's queues, lanes and processes",
		Example: `  free4chat-agent diagnostics --tail 20 --json`,
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
			if query.Args < 1 || query.Args > 500 {
				query.Args = defaultTail
			}
			all, err := daemon.Ask(cmd.Context(), dir, daemon.OpDiagnostics, query)
			switch {
			case err != nil:
				return err
			case wantsJSON(cmd):
				return printSorted(cmd, all)
			case all == nil:
				return errors.New("no Agent here has that instance id; see free4chat-agent status")
			case len(all) == 0:
				return daemon.ErrNoResident
			}
			var lines []string
			for _, d := range all {
				lines = append(append(lines, ""), describeDiagnostics(d)...)
			}
			return printLines(cmd, lines[1:]...)
		}),
	}
	instanceVar(cmd, &query.InstanceID, "only the Agent with this instance `ID`")
	cmd.Flags().IntVar(&query.Args, "tail", defaultTail, "`N` lines of the log for each, 1 to 500")
	return cmd
}

func describeDiagnostics(d daemon.Diagnostics) []string {
	e, h := d.Execution, d.Harness
	lines := []string{
		fmt.Sprintf("%s [%s]: %s", d.Name, d.InstanceID, d.State),
		fmt.Sprintf("  build: %s %s/%s", d.Build.Version, d.Build.OS, d.Build.Arch),
		fmt.Sprintf("  harness: %s, %d of %d lanes busy", cmp.Or(h.Provider, d.Adapter), h.ActiveLanes, h.Capacity),
		fmt.Sprintf("  scopes: %d running, %d waiting; %d messages unsent", len(e.ActiveScopes), len(e.QueuedScopes), e.UnsentMessages),
	}
	if d.LastError != "" {
		lines = append(lines, "  last error: "+d.LastError)
	}
	for _, l := range h.Lanes {
		line := fmt.Sprintf("  lane %d: %s", l.Lane, l.State)
		if l.ProviderAlive {
			line += fmt.Sprintf(", pid %d with %d descendants, %d MiB", l.ProviderPid, l.DescendantCount, l.RSSKb>>10)
		}
		lines = append(lines, line)
	}
	for _, t := range e.Tasks {
		line := fmt.Sprintf("  %s: %s, %d queued", t.ScopeKey, t.State, t.QueuedCount)
		if t.Availability != "" {
			line += ", " + t.Availability
		}
		lines = append(lines, line)
	}
	lines = append(lines, "  log:")
	for _, line := range d.RecentLifecycle {
		lines = append(lines, "    "+line)
	}
	return lines
}
