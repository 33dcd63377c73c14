package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"free4chat-agent/room"
)

// RequestPermission posts a permission card. The decision comes on the stream,
// possibly before this returns. Repeating a request is safe.
func (s *Seat) RequestPermission(ctx context.Context, request room.PermissionRequest) (room.Posted, error) {
	var posted room.Posted
	err := s.post(ctx, room.PathPermission, request, &posted)
	return posted, err
}

// Ask posts a question card, as RequestPermission does a permission card. It
// needs room.ExtQuestions.
func (s *Seat) Ask(ctx context.Context, request room.QuestionRequest) (room.Posted, error) {
	var posted room.Posted
	err := s.post(ctx, room.PathQuestion, request, &posted)
	return posted, err
}

// Withdraw closes an open card. It needs room.ExtReview or room.ExtQuestions.
func (s *Seat) Withdraw(ctx context.Context, withdrawal room.Withdrawal) error {
	return s.post(ctx, room.PathWithdraw, withdrawal, nil)
}

// PublishActivity replaces the Agent's activity in a scope.
func (s *Seat) PublishActivity(ctx context.Context, activity room.Activity) error {
	return s.post(ctx, room.PathActivity, activity, nil)
}

// PublishExecution replaces the Agent's state in a Task.
func (s *Seat) PublishExecution(ctx context.Context, execution room.Execution) error {
	return s.post(ctx, room.PathExecution, execution, nil)
}

// PublishProgress replaces a turn's provisional output. It needs room.ExtProgress.
func (s *Seat) PublishProgress(ctx context.Context, progress room.Progress) error {
	return s.post(ctx, room.PathProgress, progress, nil)
}

// PublishAgentInfo replaces the Agent's description. It needs room.ExtAgentInfo.
func (s *Seat) PublishAgentInfo(ctx context.Context, info room.AgentInfo) error {
	return s.post(ctx, room.PathAgentInfo, info, nil)
}

func (s *Seat) post(ctx context.Context, route string, body, result any) error {
	return s.send(ctx, http.MethodPost, route, body, result)
}

func (s *Seat) send(ctx context.Context, method, route string, body, result any) error {
	// Escaping would make a diff of HTML several times larger than its limit.
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return fmt.Errorf("encode %s: %w", route, err)
	}
	reply, err := s.exchange(ctx, method, route, "application/json", &payload)
	if err == nil && result != nil {
		err = json.Unmarshal(reply, result)
	}
	if err != nil {
		return s.client.failure(path.Base(route), err)
	}
	return nil
}

func (s *Seat) exchange(ctx context.Context, method, route, contentType string, payload io.Reader) ([]byte, error) {
	timeout, limit := callTimeout, int64(maxReplyBytes)
	if strings.HasPrefix(route, room.PathPatches) {
		timeout, limit = room.PatchTimeout, room.MaxPatchBytes
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, s.client.origin+route, payload)
	if err != nil {
		return nil, err
	}
	req.Header = s.handle().header()
	if payload != nil {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := s.client.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(io.LimitReader(resp.Body, limit))
}
