package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// params has the parameters of every request.
type params struct {
	SessionID, Cwd, ModeID, ModelID, ConfigID, Value string
	Prompt                                           []struct{ Type, Text string }
	Meta                                             json.RawMessage `json:"_meta"`
}

// session is guarded by agent.mu. Its exported fields are stored.
type session struct {
	ID, Cwd  string
	Triggers []string
	Updated  time.Time

	mode, model string
	loaded      bool
	cancel      context.CancelFunc
}

func (a *agent) serve(method string, p params, s *session) (object, *rpcError) {
	switch {
	case method == "initialize":
		return a.initialize(), nil
	case method == "authenticate":
		a.signedIn = true
		return object{}, nil
	case method == "session/new" && a.fail == "login", a.auth != "[]" && !a.signedIn:
		return nil, &rpcError{-32000, "Authentication required"}
	case method == "session/new":
		return a.open(&session{ID: "s-" + rand.Text()[:8], Cwd: p.Cwd}), nil
	case method == "session/load" && !a.resumes, method == "session/resume" && a.resumes:
		s := a.read(p.SessionID + ".json")
		if s == nil || a.fail == "load" {
			return nil, &rpcError{-32002, "No such session"}
		}
		if !a.resumes {
			a.write(update(s.ID, "agent_message_chunk", object{"content": textBlock("OLD")}))
		}
		s.loaded, s.Cwd = true, p.Cwd
		return a.open(s), nil
	case method == "session/list":
		return a.list(p.Cwd), nil
	case s == nil:
		return nil, &rpcError{-32002, "No such session"}
	case method == "session/set_mode":
		s.mode = p.ModeID
		return object{}, nil
	case method == "session/set_model" && a.setModel:
		s.model = p.ModelID
		return object{}, nil
	case method == "session/set_config_option" && !a.setModel:
		s.model = p.Value
		return object{"configOptions": s.options()}, nil
	case method == "session/close":
		delete(a.sessions, s.ID)
		return object{}, nil
	}
	return nil, &rpcError{-32601, "Method not found"}
}

func (a *agent) initialize() object {
	if a.noisy {
		a.write("Migrating...\n\"hi\"\n" + `{"id":1,"level":"info"}` + "\n")
	}
	version, can := 1, object{"close": object{}}
	if a.fail == "version" {
		version = 2
	}
	if a.sessionDir != "" {
		can["list"] = object{}
	}
	if a.resumes {
		can["resume"] = object{}
	}
	return object{
		"protocolVersion": version,
		"authMethods":     json.RawMessage(a.auth),
		"agentInfo":       object{"name": "scripted-agent", "version": "1.0.0"},
		"agentCapabilities": object{
			"loadSession": a.sessionDir != "" && !a.resumes, "promptCapabilities": object{"image": true}, "sessionCapabilities": can,
		},
	}
}

// open announces its commands before the reply, as some real agents do.
func (a *agent) open(s *session) object {
	s.mode, s.model = "ask", "small"
	a.sessions[s.ID] = s
	a.write(update(s.ID, "available_commands_update", object{
		"availableCommands": []object{{"name": "status", "description": "Repeat the prompt"}},
	}))
	opened := object{
		"sessionId": s.ID, "configOptions": s.options(), "_meta": json.RawMessage(a.meta),
		"modes": object{"currentModeId": s.mode, "availableModes": []object{{"id": "ask", "name": "Ask"}, {"id": "auto", "name": "Auto"}}},
	}
	if a.setModel {
		delete(opened, "configOptions")
		opened["models"] = object{"currentModelId": s.model, "availableModels": []object{{"modelId": "small"}, {"modelId": "large"}}}
	}
	return opened
}

func (s *session) options() []object {
	return []object{{
		"id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": s.model,
		"options": []object{{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}},
	}}
}

func (a *agent) save(s *session) {
	if a.sessionDir == "" {
		return
	}
	s.Updated = time.Now()
	data, err := json.Marshal(s)
	must(err)
	must(os.MkdirAll(a.sessionDir, 0o700))
	must(os.WriteFile(filepath.Join(a.sessionDir, s.ID+".json"), data, 0o600))
}

func (a *agent) read(name string) *session {
	var s session
	data, err := os.ReadFile(filepath.Join(a.sessionDir, name))
	if err != nil || json.Unmarshal(data, &s) != nil || len(s.Triggers) == 0 {
		return nil
	}
	return &s
}

func (a *agent) list(cwd string) object {
	rows := []object{}
	files, _ := os.ReadDir(a.sessionDir)
	for _, file := range files {
		if s := a.read(file.Name()); s != nil && (cwd == "" || cwd == s.Cwd) {
			rows = append(rows, object{"sessionId": s.ID, "cwd": s.Cwd, "title": s.Triggers[0], "updatedAt": s.Updated})
		}
	}
	return object{"sessions": rows}
}
