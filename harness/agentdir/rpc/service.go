package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"connectrpc.com/connect"

	"free4chat-agent/harness/agentdir"
	"free4chat-agent/harness/agentdir/memory"
	v1 "free4chat-agent/harness/agentdir/rpc/agentv1"
)

const (
	defaultMessages = 50
	maxNotes        = 10_000 // whatever quota a caller names
)

// service translates each RPC into a call on the Agent.
type service struct{ agent *agentdir.Agent }

func (s service) chat(ctx context.Context, req *v1.ChatRequest) (*v1.ChatResponse, error) {
	answer, err := s.agent.Chat(ctx, agentdir.Turn{Session: req.SessionId, Prompt: req.Prompt})
	return &v1.ChatResponse{Response: answer.Text}, err
}

func (s service) chatStream(ctx context.Context, req *v1.ChatStreamRequest, stream *connect.ServerStream[v1.ChatStreamEvent]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := s.agent.Chat(ctx, agentdir.Turn{
		Session: req.SessionId, Prompt: req.Prompt, Regenerate: req.Regenerate,
		Events: func(e agentdir.Event) {
			event := &v1.ChatStreamEvent{
				Type: e.Type, Step: int32(e.Step), Tool: e.Tool, ToolId: e.ToolID, Content: e.Content, DurationMs: e.Duration.Milliseconds(),
			}
			if stream.Send(event) != nil {
				cancel() // nobody is listening
			}
		},
	})
	return status(err)
}

func (s service) promptObject(ctx context.Context, req *v1.PromptObjectRequest) (*v1.PromptObjectResponse, error) {
	object, text, err := s.agent.Object(ctx, agentdir.ObjectRequest{
		Prompt: req.Prompt, Schema: req.SchemaJson, Name: req.SchemaName, Description: req.SchemaDesc,
	})
	return &v1.PromptObjectResponse{ObjectJson: object, RawText: text}, err
}

func (s service) health(context.Context, *v1.HealthRequest) (*v1.HealthResponse, error) {
	return &v1.HealthResponse{Status: "ok", AgentName: s.agent.Manifest.Name, Model: s.agent.Manifest.Model}, nil
}

// ready is always true: nothing is served before the Agent is open.
func (service) ready(context.Context, *v1.ReadyRequest) (*v1.ReadyResponse, error) {
	return &v1.ReadyResponse{Ready: true}, nil
}

func (s service) listSessions(context.Context, *v1.ListSessionsRequest) (*v1.ListSessionsResponse, error) {
	sessions, err := s.agent.Memory.Sessions()
	res := new(v1.ListSessionsResponse)
	for _, session := range sessions {
		res.Sessions = append(res.Sessions, &v1.SessionInfo{Id: session.ID, MessageCount: int32(session.Rows), LastActive: session.LastActive.Unix()})
	}
	return res, err
}

func (s service) deleteSession(ctx context.Context, req *v1.DeleteSessionRequest) (*v1.DeleteSessionResponse, error) {
	return new(v1.DeleteSessionResponse), s.agent.Forget(ctx, req.SessionId)
}

func (s service) listSessionMessages(_ context.Context, req *v1.ListSessionMessagesRequest) (*v1.ListSessionMessagesResponse, error) {
	rows, err := s.agent.Memory.Rows(req.SessionId)
	rows = slices.DeleteFunc(rows, func(row memory.Row) bool { return row.Content() == "" })
	limit := cmp.Or(max(0, int(req.Limit)), defaultMessages)
	res := new(v1.ListSessionMessagesResponse)
	for _, row := range rows[max(0, len(rows)-limit):] {
		branches, _ := json.Marshal(append([]string{}, row.Branches...)) // strings always encode
		res.Messages = append(res.Messages, &v1.SessionMessage{
			Role: row.Role, Content: row.Content(), CreatedAt: row.Created.Unix(),
			BranchesJson: string(branches), ActiveBranch: int32(len(row.Branches)),
		})
	}
	return res, err
}

func wireNote(n memory.Note) *v1.Note {
	return &v1.Note{
		Key: n.Key, Content: n.Content, Preview: n.Preview(), InContext: n.Pinned,
		CreatedAt: n.Created.Unix(), UpdatedAt: n.Updated.Unix(),
	}
}

func (s service) listNotes(_ context.Context, req *v1.ListNotesRequest) (*v1.ListNotesResponse, error) {
	notes, err := s.agent.Memory.Notes()
	res := new(v1.ListNotesResponse)
	for _, n := range notes {
		if note := wireNote(n); n.Pinned || !req.OnlyInContext {
			note.Content = ""
			res.Notes = append(res.Notes, note)
		}
	}
	return res, err
}

func (s service) getNote(_ context.Context, req *v1.GetNoteRequest) (*v1.GetNoteResponse, error) {
	note, err := s.agent.Memory.Note(req.Key)
	return &v1.GetNoteResponse{Note: wireNote(note)}, err
}

func (s service) saveNote(_ context.Context, req *v1.SaveNoteRequest) (*v1.SaveNoteResponse, error) {
	quota := s.agent.Quota()
	quota.Bytes = cmp.Or(max(0, int(req.MaxBytes)), quota.Bytes)
	quota.Count = min(cmp.Or(max(0, int(req.MaxCount)), quota.Count), maxNotes)
	note, overwrote, err := s.agent.Memory.SaveNote(req.Key, req.Content, nil, quota)
	return &v1.SaveNoteResponse{Note: wireNote(note), Overwrote: overwrote}, err
}

func (s service) deleteNote(_ context.Context, req *v1.DeleteNoteRequest) (*v1.DeleteNoteResponse, error) {
	deleted, err := s.agent.Memory.DeleteNote(req.Key)
	return &v1.DeleteNoteResponse{Deleted: deleted}, err
}

func (s service) setNoteInContext(_ context.Context, req *v1.SetNoteInContextRequest) (*v1.SetNoteInContextResponse, error) {
	note, err := s.agent.Memory.PinNote(req.Key, req.InContext)
	return &v1.SetNoteInContextResponse{Note: wireNote(note)}, err
}
