// Command example is the smallest useful Harness: it offers to add each request
// to NOTES.md, and does so once somebody has approved the diff. It uses no ACP
// library, so that every message is in view. See docs/dev/writing-a-harness.md.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
)

type object = map[string]any

// message has the fields of every JSON-RPC message that this Harness reads.
type message struct {
	ID     any
	Method string
	Params struct {
		SessionID, Cwd string
		Prompt         []struct{ Text string }
		Meta           struct{ Free4Chat struct{ Text string } } `json:"_meta"`
	}
	Result struct {
		Outcome struct{ Outcome, OptionID string }
	}
}

type harness struct {
	in       *json.Decoder
	out      *json.Encoder     // stdout is for ACP alone; log writes to stderr
	projects map[string]string // by session id
}

func main() {
	h := harness{json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout), map[string]string{}}
	h.serveUntilReply()
}

// serveUntilReply serves requests until the client replies to ours. It exits
// when stdin closes, which is how a Harness is asked to stop.
func (h harness) serveUntilReply() message {
	for {
		var m message
		if h.in.Decode(&m) != nil {
			os.Exit(0)
		}
		if m.Method == "" {
			return m
		}
		if m.ID != nil { // a notification, such as session/cancel, gets no reply
			reply := h.serve(m)
			reply["id"] = m.ID
			h.send(reply)
		}
	}
}

func (h harness) serve(m message) object {
	switch m.Method {
	case "initialize":
		return object{"result": object{
			"protocolVersion": 1, "agentCapabilities": object{}, "agentInfo": object{"name": "notes", "version": "1.0.0"},
		}}
	case "session/new":
		id := rand.Text()
		h.projects[id] = m.Params.Cwd
		return object{"result": object{"sessionId": id}}
	case "session/prompt":
		note := m.Params.Meta.Free4Chat.Text // the request, without the Room's context
		if note == "" && len(m.Params.Prompt) > 0 {
			note = m.Params.Prompt[0].Text
		}
		stopReason, err := h.addNote(m.Params.SessionID, note)
		if err != nil {
			return object{"error": object{"code": -32603, "message": err.Error()}}
		}
		return object{"result": object{"stopReason": stopReason}}
	}
	return object{"error": object{"code": -32601, "message": "Method not found"}}
}

func (h harness) addNote(session, note string) (stopReason string, err error) {
	path := filepath.Join(h.projects[session], "NOTES.md")
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	text := string(old) + "- " + note + "\n"
	h.send(object{"id": rand.Text(), "method": "session/request_permission", "params": object{
		"sessionId": session,
		"toolCall": object{
			"toolCallId": rand.Text(), "title": "Add a note", "kind": "edit",
			"content": []object{{"type": "diff", "path": path, "oldText": string(old), "newText": text}},
		},
		"options": []object{
			{"optionId": "add", "name": "Add it", "kind": "allow_once"},
			{"optionId": "skip", "name": "Leave it out", "kind": "reject_once"},
		},
	}})
	choice := h.serveUntilReply().Result.Outcome

	// People take their time, and the file may have changed meanwhile.
	switch now, _ := os.ReadFile(path); {
	case choice.Outcome == "cancelled":
		return "cancelled", nil
	case choice.OptionID != "add":
		h.say(session, "I left NOTES.md as it was.")
	case string(now) != string(old):
		return "", errors.New("NOTES.md changed during the review; ask again")
	default:
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return "", err
		}
		h.say(session, "Added to NOTES.md.")
	}
	return "end_turn", nil
}

func (h harness) say(session, text string) {
	h.send(object{"method": "session/update", "params": object{
		"sessionId": session,
		"update":    object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}},
	}})
}

func (h harness) send(m object) {
	m["jsonrpc"] = "2.0"
	if err := h.out.Encode(m); err != nil {
		log.Fatal(err)
	}
}
