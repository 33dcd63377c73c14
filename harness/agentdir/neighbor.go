package agentdir

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"free4chat-agent/harness/agentdir/manifest"
)

// ChatPath is the route by which agents message their neighbours.
const ChatPath = "/v1/chat"

// ChatRequest is the body of a POST to ChatPath.
type ChatRequest struct {
	SessionID string `json:"session_id"`
	Prompt    string `json:"prompt"`
}

// ChatResponse answers a ChatRequest.
type ChatResponse struct {
	Response string `json:"response"`
	Error    string `json:"error,omitempty"`
}

// neighbors follows no redirect, which would carry a token to another address.
var neighbors = &http.Client{
	Timeout:       2 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func neighborTool(n manifest.Neighbor) tool {
	type letter struct {
		Message string `json:"message"`
	}
	return builtIn("message_"+n.Name, "Sends a message to the agent "+n.Name+", and returns its reply.",
		func(ctx context.Context, l letter) (string, error) { return message(ctx, n, l.Message) })
}

func message(ctx context.Context, n manifest.Neighbor, text string) (string, error) {
	body, _ := json.Marshal(ChatRequest{SessionID: "neighbor:" + n.Name, Prompt: text}) // strings always encode
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(n.URL, "/")+ChatPath, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if n.Token != "" {
		req.Header.Set("Authorization", "Bearer "+n.Token)
	}
	resp, err := neighbors.Do(req)
	if err != nil {
		return "", fmt.Errorf("%s did not answer: %w", n.Name, err)
	}
	defer resp.Body.Close()
	var reply ChatResponse
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxPromptBytes)).Decode(&reply); err != nil || resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s gave no reply (HTTP %d) %s", n.Name, resp.StatusCode, reply.Error)
	}
	return reply.Response, nil
}
