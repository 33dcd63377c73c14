package up

import (
	"context"

	"free4chat-agent/room"
)

// openRoom makes the Room, or with a data file opens the same one as last time.
// The file has only a digest of the owner's key, so the key is derived from the
// seed in the state directory, and the invite keys from that key.
func (s *session) openRoom(ctx context.Context) (room.Keys, error) {
	if s.options.Host.Data == "" {
		return s.server.CreateRoom()
	}
	seed, err := s.options.State.Seed(ctx)
	if err != nil {
		return room.Keys{}, err
	}
	keys, lost, err := s.server.OpenRoom(seed.OwnerKey)
	if lost && err == nil {
		s.err.note("This is a new Room. The last one in " + s.options.Host.Data +
			" has ended, or was opened with another FREE4CHAT_AGENT_DIR; in that case its links still work.")
	}
	return keys, err
}
