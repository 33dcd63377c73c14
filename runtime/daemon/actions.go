package daemon

import (
	"context"
	"errors"
	"fmt"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/resident"
)

// ErrNoResident means that there is no Agent to act as.
var ErrNoResident = errors.New("no Agent is running here; see free4chat-agent status, and start one with up or room join")

// handleActions serves the operations in which one resident acts in its Room.
func handleActions(pick picker, mux ipc.Mux) {
	handleOutputs(pick, mux)
	act(pick, mux, OpCollab, (*resident.Resident).Collab)
	act(pick, mux, OpCapabilities, func(r *resident.Resident, ctx context.Context, set *[]string) (c Capabilities, err error) {
		if set == nil {
			c.Tokens = r.Status().Capabilities
		} else {
			c.Tokens, err = r.SetCapabilities(ctx, *set)
		}
		if len(c.Tokens) == 0 {
			c.Tokens = nil
		}
		return c, err
	})
	act(pick, mux, OpAttach, func(r *resident.Resident, ctx context.Context, args room.AttachmentArgs) (Attached, error) {
		a, err := r.Attach(ctx, args)
		return Attached{OK: true, Attachment: room.Attachment{
			ID: a.ID, FileName: a.FileName, MimeType: a.MimeType, Size: a.Size, TaskRequestID: a.TaskRequestID, Sequence: a.Sequence,
		}}, err
	})
	act(pick, mux, OpContextRead, func(r *resident.Resident, ctx context.Context, args room.ContextArgs) (History, error) {
		page, err := r.ReadContext(ctx, args)
		h := History{EventPage{append([]room.Event{}, page.Events...), page.Window}, page.LiveTranscript}
		h.LiveTranscript.Segments = append([]room.Segment{}, h.LiveTranscript.Segments...) // never null
		return h, err
	})
	act(pick, mux, OpSurfacePublish, func(r *resident.Resident, ctx context.Context, image Image) (Snapshot, error) {
		surface, err := r.PublishSurface(ctx, image.MimeType, image.Data)
		return snapshot(surface, ""), err
	})
	act(pick, mux, OpSurfaceRead, func(r *resident.Resident, ctx context.Context, participantID string) (Snapshot, error) {
		surface, path, err := r.ReadSurface(ctx, participantID)
		return snapshot(surface, path), err
	})
	act(pick, mux, OpSurfaceClear, func(r *resident.Resident, ctx context.Context, _ None) (Cleared, error) {
		_, err := r.ClearSurface(ctx)
		return Cleared{OK: true, Cleared: true}, err
	})
}

// handleHandoff serves the operations on a Harness's own sessions, which are the operator's alone.
func handleHandoff(pick picker, mux ipc.Mux) {
	act(pick, mux, OpHandoffList, func(r *resident.Resident, ctx context.Context, q SessionQuery) (page SessionPage, err error) {
		page.Sessions, page.NextCursor, err = r.ListSessions(ctx, q.Cwd, q.Cursor)
		return page, err
	})
	act(pick, mux, OpHandoffAdopt, func(r *resident.Resident, _ context.Context, a Adoption) (None, error) {
		return None{}, r.Adopt(a.SessionID, a.HumanID, a.Cwd)
	})
	act(pick, mux, OpHandoffState, func(r *resident.Resident, _ context.Context, _ None) (resident.Handoff, error) {
		return r.Handoff(), nil
	})
	act(pick, mux, OpHandoffClear, func(r *resident.Resident, _ context.Context, _ None) (None, error) {
		return None{}, r.ClearHandoff()
	})
}

// picker returns the resident that a call's instance id selects.
type picker func(id string) (*resident.Resident, error)

// act serves op with a method of the resident that the call selects.
func act[A, R any](pick picker, mux ipc.Mux, op ipc.Op[For[A], R], method func(*resident.Resident, context.Context, A) (R, error)) {
	op.Handle(mux, func(ctx context.Context, call For[A]) (result R, err error) {
		r, err := pick(call.InstanceID)
		if err != nil {
			return result, err
		}
		return method(r, ctx, call.Args)
	})
}

// pick returns the resident with the given id, or with none the only one.
func (d *daemon) pick(id string) (*resident.Resident, error) {
	const see = "free4chat-agent status"
	var t *tenant
	switch all := d.all(); {
	case id != "":
		if t = d.find(id); t == nil {
			return nil, fmt.Errorf("no Agent here has the instance id %.64q; see %s", id, see)
		}
	case len(all) == 0:
		return nil, ErrNoResident
	case len(all) > 1:
		return nil, fmt.Errorf("%d Agents are running here; choose one with --instance, by its instanceId in %s", len(all), see)
	default:
		t = all[0]
	}
	r := d.residentOf(t)
	if r == nil {
		return nil, fmt.Errorf("%s is not in its Room at the moment; see %s", t.launch.Name, see)
	}
	return r, nil
}

func snapshot(surface room.Surface, path string) Snapshot {
	surface.Kind = ""
	return Snapshot{surface, path}
}
