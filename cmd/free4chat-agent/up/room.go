package up

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"free4chat-agent/internal/boltfile"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// claimFile picks the project's own file for the Room, unless the operator has
// named one or wants none.
func (s *session) claimFile(ctx context.Context) (release func(), err error) {
	o := &s.options
	if o.Host.Data != "" {
		s.again = "The same command"
	}
	if o.Host.Data != "" || o.Temporary || o.Demo {
		return func() {}, nil
	}
	file, err := o.State.ClaimRoom(ctx, o.Agent.Project)
	if err != nil {
		return nil, err
	}
	o.Host.Data, s.ownFile, s.again = file.Path, true, "The same command"
	if o.Fresh {
		s.again = "The same command, without --fresh,"
		aside, err := file.SetAside(time.Now())
		if err != nil {
			file.Release()
			return nil, err
		}
		if aside != "" { // said at once, since the start may yet fail
			s.err.note("The last Room is set aside. To open it, add: --data " + plain.Shell(aside))
		}
	}
	if file.Second {
		s.again = "Adding --data " + plain.Shell(file.Path)
		s.differs("Another up is running in this project, and has its Room. This is a second Room, with other links and an Agent of its own. Both Agents work on the same files.")
	}
	return file.Release, nil
}

// explainStart adds the way out that a project's own file has.
func (s *session) explainStart(err error) error {
	if s.ownFile && (errors.Is(err, boltfile.ErrCorrupt) || errors.Is(err, boltfile.ErrNewer)) {
		return fmt.Errorf("%w; or add --fresh, which starts a new Room and keeps that file", err)
	}
	return err
}

// openRoom makes the Room, or with a data file opens the same one as last time.
// The file has only a digest of the owner's key, so the key is derived from the
// seed in the state directory, and the invite keys from that key.
func (s *session) openRoom(ctx context.Context) (room.Keys, error) {
	o := s.options
	if o.Host.Data == "" {
		return s.server.CreateRoom()
	}
	seed, err := o.State.Seed(ctx)
	if err != nil {
		return room.Keys{}, err
	}
	keys, found, err := s.server.OpenRoom(seed.OwnerKey)
	switch {
	case err != nil:
	case found:
		s.banner.carriedOn = true
		s.compareLinks()
		s.compareAgents(keys.RoomID)
	case s.server.Last().AgentID != "":
		s.differs("This is a new Room. The last one in " + o.Host.Data +
			" has ended, or was opened with another host-seed or FREE4CHAT_AGENT_DIR; in that case its links still work.")
	case s.ownFile && !o.Fresh:
		if file, path := o.State.FormerRoom(o.Agent.Project); file != "" {
			s.differs(fmt.Sprintf("This is a new Room. If this project was moved from %s, its old one opens with: --data %s", path, plain.Shell(file)))
		}
	}
	return keys, err
}

// compareLinks says so if those that people have no longer lead here.
func (s *session) compareLinks() {
	last, port := s.server.Last(), s.server.Port
	was := last.Origin
	if was == "" && last.Port != port { // the file does not say more
		was = "port " + strconv.Itoa(last.Port)
	}
	if was != "" && was != s.server.URL {
		s.differs(fmt.Sprintf("The links have changed: they led to %s. The Room and its keys are the same, but people need the new address.", was))
	}
	if s.server.PortTaken {
		s.differs(fmt.Sprintf("Port %d is in use, so the Room has moved to port %d. To move it back, free that port and add: --listen %[1]d", last.Port, port))
	}
}

// compareAgents takes the last run's Agent off the roster, unless it is about to return.
func (s *session) compareAgents(roomID string) {
	last := s.server.Last()
	if last.AgentID == "" || last.AgentFlags != "" && last.AgentFlags == s.identity() {
		return
	}
	s.server.Dismiss(roomID)
	if last.AgentFlags != "" {
		s.differs("This is not the Agent of last time, which is away. Hand its Tasks over in the Room, or bring it back, with its conversations, by: " + last.AgentFlags)
	}
}

// identity returns the flags that bring this run's Agent back, or "" if it ends with the run.
func (s *session) identity() string {
	if s.options.Host.Data == "" || s.options.Demo {
		return ""
	}
	return s.options.Agent.Identity()
}

// differs keeps something that the operator would not expect for the banner.
func (s *session) differs(text string) { s.banner.differences = append(s.banner.differences, text) }
