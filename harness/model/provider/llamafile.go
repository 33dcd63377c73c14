package provider

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/internal/httpapi"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
)

const (
	llamaLoadLimit = 5 * time.Minute
	llamaGrace     = 2 * time.Second
)

// llamaFile runs a GGUF file in a llama-server of its own. The server starts
// with the first request, again after a crash, and ends with Close.
type llamaFile struct {
	spec model.Spec

	mu     sync.Mutex // guards the fields below
	server *llamaServer
	closed bool
}

type llamaServer struct {
	llama
	spec model.Spec // with the server's address and key
	tree *proc.Tree
	up   atomic.Bool // it has loaded the model; a crash from then on is transient
	log  loadFailure // read only once the tree is done
}

func (l *llamaFile) Send(ctx context.Context, a model.Attempt) (model.Reply, error) {
	server, err := l.running()
	if err == nil {
		err = server.loaded(ctx)
	}
	if err != nil {
		return model.Reply{}, err
	}
	a.BaseURL, a.APIKey = server.spec.BaseURL, server.spec.APIKey
	return server.Send(ctx, a)
}

func (l *llamaFile) running() (*llamaServer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, model.Errorf(model.Misconfigured, "%s has been shut down.", l.spec.Label())
	}
	if l.server != nil {
		select {
		case <-l.server.tree.Done():
			l.server.tree.End()
		default:
			return l.server, nil
		}
	}
	var err error
	if l.server, err = startLlama(l.spec); err != nil {
		return nil, model.Errorf(model.Misconfigured, "Cannot start llama-server (%v). Check that llama.cpp is installed and on PATH.", err)
	}
	return l.server, nil
}

func (l *llamaFile) Close() error {
	l.mu.Lock()
	server := l.server
	l.closed = true
	l.mu.Unlock()
	if server != nil {
		server.tree.End()
	}
	return nil
}

// startLlama serves on loopback behind a key made for this server alone, so no
// other user or web page can use the model.
func startLlama(spec model.Spec) (*llamaServer, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().(*net.TCPAddr)
	_ = free.Close()
	spec.BaseURL, spec.APIKey = "http://"+address.String()+"/v1", rand.Text()

	s := &llamaServer{spec: spec}
	environ := slices.DeleteFunc(env.Without(os.Environ(), "PROTOAGENT_*"), func(entry string) bool { return redact.FromEnv([]string{entry}) != nil })
	s.tree, err = proc.Start(proc.Spec{
		Argv: []string{"llama-server", "--model", spec.Name, "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port),
			"--ctx-size", strconv.Itoa(spec.Window), "--parallel", "1", "--jinja"},
		Env: append(environ, "LLAMA_API_KEY="+spec.APIKey), Stderr: &s.log, Ledger: spec.Ledger, Grace: llamaGrace,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// loaded waits until the server has read the model.
func (s *llamaServer) loaded(ctx context.Context) error {
	if s.up.Load() {
		return nil
	}
	limit := time.After(llamaLoadLimit)
	server := httpapi.Endpoint{Spec: s.spec}
	server.Silence = 10 * time.Second
	for server.Ask(ctx, strings.TrimSuffix(server.BaseURL, "/v1")+"/health", nil, new(any)) != nil {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		case <-limit:
			return model.Errorf(model.Misconfigured, "llama-server has not loaded %s after 5 minutes. Try a smaller model or window.", s.spec.Label())
		case <-s.tree.Done():
			why := strings.ReplaceAll(s.log.line, s.spec.Name, "the file")
			if err := s.tree.Wait(); why == "" && err != nil {
				why = err.Error()
			}
			return model.Errorf(model.Misconfigured, "llama-server could not load %s (%s). Check that the file is whole and fits in memory.", s.spec.Label(), why)
		}
	}
	s.up.Store(true)
	return nil
}

// loadFailure keeps the line of a log that says why a model did not load.
type loadFailure struct{ line string }

func (l *loadFailure) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		if _, why, ok := strings.Cut(line, "error loading model"); ok && l.line == "" {
			l.line = plain.Cut(strings.Trim(why, ": \r\n"), 200)
		}
	}
	return len(p), nil
}
