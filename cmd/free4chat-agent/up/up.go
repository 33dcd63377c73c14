// Package up is the one-command start: it serves an owned Room, seats an Agent
// in it through the daemon, and stops both again. Unless told otherwise it keeps
// them for the next start in the same project.
package up

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/cmd/free4chat-agent/demo"
	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

// Options say what to start.
type Options struct {
	Host      host.Options
	State     statedir.Dir
	Agent     daemon.JoinRequest // Run fills in the Room
	Demo      bool               // replaces the Agent's project and model
	Fresh     bool               // sets the project's Room aside for a new one
	Temporary bool               // keeps nothing
	Open      bool               // the owner's link, in a browser
	JSON      bool
}

// Run serves until ctx ends. When it returns, nothing that it started is left.
func Run(ctx context.Context, o Options, stdout, stderr io.Writer) error {
	o.Host.Private, o.Host.AnyPort = true, true
	s := &session{options: o, out: newScreen(stdout), err: newScreen(stderr)}
	release, err := s.claimFile(ctx)
	if err != nil {
		return err
	}
	defer release()
	server, err := host.Start(s.options.Host, stderr)
	if err != nil {
		return s.explainStart(err)
	}
	defer server.Close() // after the Agent, which may have last words for the Room
	s.server = server
	keys, err := s.openRoom(ctx)
	if err != nil {
		return err
	}
	s.banner.url, s.banner.endpoint = server.URL, server.LocalURL+room.PathMCP
	s.banner.keys, s.banner.data = keys, s.options.Host.Data
	if o.Host.LAN {
		invite, err := server.Invite(keys, room.Terms{Role: room.Approver, OneUse: true})
		if err != nil {
			return err
		}
		s.banner.phoneURL = invite.URL
	}

	agent := o.Agent
	// By the owner's key: revoking an invite unseats the Agents that came by it.
	agent.Endpoint, agent.RoomID, agent.Key = s.banner.endpoint, keys.RoomID, keys.OwnerKey
	agent.Kept = s.identity() != ""
	if o.Demo {
		d, err := demo.Start()
		if err != nil {
			return err
		}
		defer d.Close()
		agent.Project, agent.Model, agent.Environ = d.Project, d.Model, slices.Concat(agent.Environ, d.Env)
		agent.Copies.Temporary = d.Copies
		agent.Notices, agent.SuggestedTasks = []string{d.Notice}, []string{d.Task}
		s.banner.notice = d.Notice
	}

	ctx, cancel := context.WithCancel(ctx)
	failed := make(chan error, 1)
	go func() {
		defer close(failed)
		select {
		case err := <-server.Failed():
			failed <- err
			cancel()
		case <-ctx.Done():
		}
	}()
	err = s.run(ctx, agent)
	cancel()
	if serverErr := <-failed; serverErr != nil {
		return serverErr
	}
	return err
}

// session is the Agent's stay, as the operator sees it.
type session struct {
	options  Options
	server   *host.Host
	banner   banner
	out, err screen
	ownFile  bool         // the Room is in the project's own file
	again    string       // what opens the Room again, if anything does
	agentID  atomic.Value // its participant id, once it is seated
	ready    bool         // the links have been shown
}

func (s *session) run(ctx context.Context, agent daemon.JoinRequest) error {
	// The Tasks are read before the Agent is stopped, which closes their cards.
	held, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	atStop := make(chan []room.Task, 1)
	defer context.AfterFunc(ctx, func() {
		atStop <- s.tasks()
		stop()
	})()
	last := farewell{since: time.Now(), builtIn: agent.Agent == acp.ProtoID, demo: s.options.Demo, again: s.again}
	err := daemon.Hold(held, s.options.State, agent, daemon.Holder{
		Progress:   s.err.note,
		Seated:     func(joined daemon.Joined) { s.seated(ctx, joined) },
		Stopped:    func(unverified []string) { last.unverified = unverified },
		Restarting: func() { s.err.note("The daemon died. Starting another.") },
	})
	switch {
	case !s.ready && err == nil:
		return ctx.Err()
	case !s.ready, errors.Is(err, daemon.ErrNoAnswer) && ctx.Err() != nil:
		return err
	case err != nil:
		// People, and the Agents of others, may still be at work in the Room.
		s.server.Dismiss(agent.RoomID)
		s.err.note(fmt.Sprintf("%s is no longer in the Room: %v. The Room stays open until Ctrl-C.", agent.Name, err))
		if invite, err := s.server.Invite(s.banner.keys, room.Terms{Role: room.Collaborator, ForAgents: true}); err == nil {
			s.err.note("To bring an Agent in, run: free4chat-agent room join '" + invite.URL + "'")
		}
	}
	last.tasks = <-atStop
	switch {
	case !s.options.JSON:
		s.out.print(last.lines(s.out)...)
	case last.underWay():
		s.err.print(last.lines(s.err)...)
	}
	return nil
}

// tasks returns the Room's Tasks, with Room chat as one more if the Agent is busy there.
func (s *session) tasks() []room.Task {
	agentID, _ := s.agentID.Load().(string)
	tasks, chat, _ := s.server.Work(s.banner.keys.RoomID, agentID) // a server that has failed says so itself
	if chat.State == nil {
		return tasks
	}
	t := room.Task{Summary: "(Room chat)", TurnSequence: chat.TurnSequence}
	switch *chat.State {
	case room.WaitingApproval:
		t.State = room.TaskWaiting
	case room.Queued:
		t.TurnSequence, t.QueuedCount = 0, 1
	}
	return append(tasks, t)
}

func (s *session) seated(ctx context.Context, joined daemon.Joined) {
	s.agentID.Store(joined.Status.ParticipantID)
	s.server.Seated(joined.Status.ParticipantID, s.identity())
	if s.ready {
		s.err.note(joined.Status.Name + " is back in the Room.")
		return
	}
	s.ready, s.banner.joined = true, joined
	if joined.Status.Adapter == acp.ProtoID && joined.Welcome.Model == "" {
		s.banner.offer = offer(ctx, s.options.Agent.Environ)
	}
	opened := s.options.Open && openBrowser(s.server.Once(s.banner.keys.OwnerURL))
	if s.options.JSON {
		s.err.print(s.banner.notices(s.err)...)
		s.out.print(s.banner.json())
	} else {
		s.out.print(s.banner.lines(s.out, opened)...)
	}
}
