package daemon

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

// Peek describes a Room without entering it. With mustExist, one that does not
// exist is an error.
func Peek(ctx context.Context, endpoint, roomID, key string, mustExist bool) (room.Info, error) {
	c, err := client.New(endpoint, nil)
	if err != nil {
		return room.Info{}, err
	}
	defer c.Close()
	info, err := c.Info(ctx, roomID, key)
	if err == nil && mustExist && !info.Exists {
		err = fmt.Errorf("there is no Room %q at %s; check the id, give the Room's whole link instead, or add --create", roomID, c.Origin())
	}
	return info, explainEntry(err)
}

// explainEntry adds the next step to a failed attempt to enter a Room.
func explainEntry(err error) error {
	switch {
	case errors.Is(err, room.CodeKeyRequired):
		return errors.New("the Room server asks for a key; to join, give the whole invite link, in quotes; to create a Room, give --create-key-file")
	case errors.Is(err, room.CodeInvalidKey):
		return errors.New("the key is wrong, was revoked, or admits no Agent; ask the owner for a new invite link")
	case acp.CodeOf(err) != "":
		// The usual cause is a variable that the shell has and the Harness was not given.
		named := regexp.MustCompile(`(?i)missing environment variable: \W?(\w+)`).FindAllStringSubmatch(err.Error(), -1)
		if len(named) == 1 && !reserved(named[0][1]) {
			return fmt.Errorf("the Harness needs %s; export it and add --agent-env %[1]s: %w", named[0][1], err)
		}
	}
	return err
}

// failureClass describes a failed join for the log, which must not quote a Harness.
func failureClass(err error) string {
	if code := acp.CodeOf(err); code != "" {
		return string(code)
	}
	return err.Error()
}
