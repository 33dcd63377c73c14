// Package rpc serves an agent directory over gRPC, with reflection, and on the
// same port the JSON route that neighbours call.
package rpc

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"

	"free4chat-agent/harness/agentdir"
	"free4chat-agent/harness/agentdir/memory"
	v1 "free4chat-agent/harness/agentdir/rpc/agentv1"
)

const (
	maxRequestBytes = 2 << 20
	// drainTime is how long running turns may go on once the server is stopping.
	drainTime = 10 * time.Second
)

// Serve answers on l until ctx ends, and returns once no turn is running. A
// token that is not empty is required of every caller.
func Serve(ctx context.Context, l net.Listener, agent *agentdir.Agent, token string) error {
	var calls sync.RWMutex // read-held by each; Close does not wait for handlers
	routes := guard(token, service{agent}.routes())
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if calls.TryRLock() {
				defer calls.RUnlock()
				routes.ServeHTTP(w, r)
			}
		}),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		Protocols:         new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		_ = server.Shutdown(drain) // Close cancels what is left
	}
	server.Close()
	calls.Lock()
	return err
}

func (s service) routes() http.Handler {
	mux := http.NewServeMux()
	unary(mux, "Chat", s.chat)
	unary(mux, "PromptObject", s.promptObject)
	unary(mux, "Health", s.health)
	unary(mux, "Ready", s.ready)
	unary(mux, "ListSessions", s.listSessions)
	unary(mux, "DeleteSession", s.deleteSession)
	unary(mux, "ListSessionMessages", s.listSessionMessages)
	unary(mux, "ListNotes", s.listNotes)
	unary(mux, "GetNote", s.getNote)
	unary(mux, "SaveNote", s.saveNote)
	unary(mux, "DeleteNote", s.deleteNote)
	unary(mux, "SetNoteInContext", s.setNoteInContext)
	limit, stream := connect.WithReadMaxBytes(maxRequestBytes), "/"+v1.Service+"/ChatStream"
	mux.Handle(stream, connect.NewServerStreamHandlerSimple(stream, s.chatStream, limit))

	reflector := grpcreflect.NewStaticReflector(v1.Service)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, limit))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, limit))
	mux.HandleFunc("POST "+agentdir.ChatPath, s.chatJSON)
	return mux
}

func unary[Req, Res any](mux *http.ServeMux, method string, call func(context.Context, *Req) (*Res, error)) {
	path := "/" + v1.Service + "/" + method
	mux.Handle(path, connect.NewUnaryHandlerSimple(path, func(ctx context.Context, req *Req) (*Res, error) {
		res, err := call(ctx, req)
		return res, status(err)
	}, connect.WithReadMaxBytes(maxRequestBytes)))
}

// status gives an error its gRPC code. Any not named here is Unknown.
func status(err error) error {
	for kind, code := range map[error]connect.Code{
		agentdir.ErrInvalid: connect.CodeInvalidArgument,
		agentdir.ErrBusy:    connect.CodeResourceExhausted,
		memory.ErrBadKey:    connect.CodeInvalidArgument,
		memory.ErrNoNote:    connect.CodeNotFound,
		memory.ErrQuota:     connect.CodeFailedPrecondition,
	} {
		if errors.Is(err, kind) {
			return connect.NewError(code, err)
		}
	}
	return err
}

// guard checks the token, and turns browsers away: without that, any web page
// could make an agent on loopback run its tools.
func guard(token string, next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	want := sha256.Sum256([]byte("Bearer " + token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		switch {
		case r.Header.Get("Origin") != "":
			_ = refusals.Write(w, r, connect.NewError(connect.CodePermissionDenied, errors.New("web pages may not call an agent")))
		case token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnauthenticated, errors.New("send the agent's token in the header authorization, after the word Bearer")))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s service) chatJSON(w http.ResponseWriter, r *http.Request) {
	reply := func(code int, body agentdir.ChatResponse) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(body) // the caller may have gone
	}
	var req agentdir.ChatRequest
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&req) != nil {
		reply(http.StatusBadRequest, agentdir.ChatResponse{Error: `send {"session_id":"...","prompt":"..."}, of at most 2 MiB`})
		return
	}
	answer, err := s.agent.Chat(r.Context(), agentdir.Turn{Session: req.SessionID, Prompt: req.Prompt})
	switch {
	case err == nil:
		reply(http.StatusOK, agentdir.ChatResponse{Response: answer.Text})
	case errors.Is(err, agentdir.ErrInvalid):
		reply(http.StatusBadRequest, agentdir.ChatResponse{Error: err.Error()})
	case errors.Is(err, agentdir.ErrBusy):
		reply(http.StatusTooManyRequests, agentdir.ChatResponse{Error: err.Error()})
	default:
		reply(http.StatusBadGateway, agentdir.ChatResponse{Error: err.Error()})
	}
}
