// Command scripted-agent is the ACP agent that package acptest describes. It
// writes the protocol by hand, so that it can also get it wrong on request.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"sync"
)

type object = map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type agent struct {
	sessionDir, style, fail, meta, log string
	auth                               string
	noisy, resumes, setModel           bool

	stdout sync.Mutex

	mu       sync.Mutex
	sessions map[string]*session
	replies  map[string]chan json.RawMessage
	lastID   int
	signedIn bool
}

func main() {
	a := &agent{sessions: map[string]*session{}, replies: map[string]chan json.RawMessage{}}
	flag.StringVar(&a.sessionDir, "sessions", "", "directory that keeps sessions")
	flag.StringVar(&a.style, "style", "", "claude, codex or opencode")
	flag.StringVar(&a.fail, "fail", "", "exit, hang, version, login or load")
	flag.StringVar(&a.meta, "meta", "{}", "_meta of session/new's result")
	flag.StringVar(&a.log, "log", "", "file that gets each received message")
	flag.BoolVar(&a.noisy, "noisy", false, "print lines that are not ACP")
	flag.StringVar(&a.auth, "auth", "[]", "authMethods, one of which must be used first")
	flag.BoolVar(&a.resumes, "resumes", false, "offer session/resume, and not session/load")
	flag.BoolVar(&a.setModel, "set-model", false, "offer session/set_model, and no option")
	flag.Parse()
	if a.fail == "exit" {
		crash()
	}
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			stubborn.Wait()
			return
		}
		if a.log != "" {
			appendTo(a.log, string(line))
		}
		var m message
		must(json.Unmarshal(line, &m))
		a.receive(m)
	}
}

func (a *agent) receive(m message) {
	var p params
	_ = json.Unmarshal(m.Params, &p) // a reply has none
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.sessions[p.SessionID]
	switch {
	case m.Method == "":
		a.replies[string(m.ID)] <- m.Result
	case m.Method == "session/cancel":
		if s != nil && s.cancel != nil {
			s.cancel()
		}
	case m.Method == "session/prompt" && s != nil:
		go a.newTurn(s, p).play(m.ID)
	case m.Method == "initialize" && a.fail == "hang", m.ID == nil:
	default:
		result, err := a.serve(m.Method, p, s)
		a.reply(m.ID, result, err)
	}
}

func encode(m object) string {
	m["jsonrpc"] = "2.0"
	line, err := json.Marshal(m)
	must(err)
	return string(line) + "\n"
}

func (a *agent) write(text string) {
	a.stdout.Lock()
	defer a.stdout.Unlock()
	_, _ = io.WriteString(os.Stdout, text)
}

func (a *agent) reply(id json.RawMessage, result object, err *rpcError) {
	if err != nil {
		a.write(encode(object{"id": id, "error": err}))
	} else {
		a.write(encode(object{"id": id, "result": result}))
	}
}

// call makes a request of the client and decodes its result into v.
func (a *agent) call(method string, params object, v any) {
	reply := make(chan json.RawMessage, 1)
	a.mu.Lock()
	a.lastID++
	id := a.lastID
	a.replies[fmt.Sprint(id)] = reply
	a.mu.Unlock()
	a.write(encode(object{"id": id, "method": method, "params": params}))
	_ = json.Unmarshal(<-reply, v) // an error has no result
}

func update(sessionID, kind string, fields object) string {
	fields["sessionUpdate"] = kind
	return encode(object{"method": "session/update", "params": object{"sessionId": sessionID, "update": fields}})
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func appendTo(path, text string) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	_, err = f.WriteString(text)
	must(err)
	must(f.Close())
}

func crash() {
	fmt.Fprintln(os.Stderr, "scripted crash")
	os.Exit(3)
}

// must ends the agent when a test has scripted something impossible.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripted-agent:", err)
		os.Exit(1)
	}
}
