package apps

import (
	"encoding/json"
	"time"

	"free4chat-agent/room"
)

// Write replaces an App's shared state.
func (u *User) Write(w room.AppWrite) error {
	p := u.apps.app(w.AppInstanceID)
	if p == nil {
		return errNoApp
	}
	return u.writeState(p, w.ExpectedRevision, w.State)
}

// writeState replaces an App's shared state, unless someone else did so first.
func (u *User) writeState(p *App, expected *int64, state json.RawMessage) error {
	if err := room.CheckObject(state, u.apps.rules.AppStateBytes, "generated_app_state_invalid", "The App's state"); err != nil {
		return err
	}
	switch {
	case expected == nil:
		return room.Refuse("generated_app_state_invalid", "expectedRevision is required.")
	case *expected != p.StateRevision:
		return room.Refuse("generated_app_state_conflict", "Someone changed the App first, so this change was not saved.")
	case !u.use.state.spend(u.apps.room.Now(), allowance{room.AppStateWindow, room.MaxAppStateWrites, room.MaxAppStateWindowUse}, len(state)):
		return room.Refuse("generated_app_state_rate_limited", "The App is saving too often, so this change was not saved. Wait a few seconds.")
	}
	p.State, p.Writer, p.UpdatedAt = state, u.ID, u.apps.room.Now()
	p.StateRevision++
	u.apps.room.Changed()
	return nil
}

// appUse is what one person's Apps have sent lately.
type appUse struct{ state, reliable, realtime, broadcast, unicast meter }

// allowance is how much may be sent in a period.
type allowance struct {
	period          time.Duration
	messages, bytes int
}

// meter counts against an allowance, in fixed windows.
type meter struct {
	ends            int64
	messages, bytes int
}

// spend counts a message, if it fits.
func (m *meter) spend(now int64, a allowance, bytes int) bool {
	if now >= m.ends {
		*m = meter{ends: now + a.period.Milliseconds()}
	}
	if m.messages >= a.messages || m.bytes+bytes > a.bytes {
		return false
	}
	m.messages, m.bytes = m.messages+1, m.bytes+bytes
	return true
}
