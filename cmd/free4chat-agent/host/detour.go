package host

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	detourPath = "/open/"
	// detourLife is how long a browser may take to start.
	detourLife = 2 * time.Minute
)

// detour serves a link that works once, in front of the Rooms.
type detour struct {
	next http.Handler

	mu            sync.Mutex // guards the fields below
	token, target string
	expires       time.Time
}

// Once returns a link that leads to target once, and only soon. It can stand in
// for a link with a key where others may see it, as in a program's arguments.
// It replaces any earlier one.
func (h *Host) Once(target string) string {
	d := &h.detour
	d.mu.Lock()
	defer d.mu.Unlock()
	d.token, d.target, d.expires = rand.Text(), target, time.Now().Add(detourLife)
	return h.LocalURL + detourPath + d.token
}

func (d *detour) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, ours := strings.CutPrefix(r.URL.Path, detourPath)
	if !ours || r.Method != http.MethodGet {
		d.next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	if target, ok := d.redeem(token); ok {
		http.Redirect(w, r, target, http.StatusSeeOther)
		return
	}
	http.Error(w, "This link works once, for two minutes. Open the one that free4chat-agent printed as \"Your link\".", http.StatusGone)
}

func (d *detour) redeem(token string) (target string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().After(d.expires) || subtle.ConstantTimeCompare([]byte(token), []byte(d.token)) != 1 {
		return "", false
	}
	d.expires = time.Time{}
	return d.target, true
}
