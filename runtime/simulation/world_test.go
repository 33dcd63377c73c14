package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

const origin = "http://localhost" // never dialled

// world is one run: a Room with two people in it, and a machine with a Runtime.
type world struct {
	*history
	t    *testing.T
	plan plan
	luck *dice // for all that is decided as the run goes

	server       *server.Server
	skew         atomic.Int64  // of its clock
	setBack      time.Duration // in all
	keys         room.Keys
	owner, guest *person
	reviewed     sync.Map

	network  *network
	disk     disk
	life     atomic.Pointer[life]
	resident atomic.Pointer[resident.Resident] // nil between lives
	harness  atomic.Pointer[process]           // the latest
	sessions atomic.Int64
	stormy   atomic.Bool // faults may strike
}

// run plays a plan out on virtual time. It fails the test if a goroutine is
// left at the end.
func run(t *testing.T, p plan) (h *history, writes int) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{history: newHistory(p.strict), t: t, plan: p, luck: newDice(p.seed, 2), network: newNetwork(p.latency)}
		w.disk.outbox, w.disk.parts = letters{}, map[store.TaskPart]json.RawMessage{}
		closeRoom := w.openRoom()
		ctx, stop := context.WithCancel(t.Context())
		var daemon sync.WaitGroup
		daemon.Go(func() { w.supervise(ctx) })

		w.rest()
		w.stormy.Store(true)
		w.play()
		w.stormy.Store(false)
		w.settle()

		stop()
		daemon.Wait()
		closeRoom()
		time.Sleep(time.Hour) // for whatever was delayed
		h, writes = w.history, w.disk.writes
	})
	return h, writes
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) openRoom() (closeRoom func()) {
	w.server = server.New(server.Config{Strict: w.strict, Now: func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) }})
	front := &http.Server{Handler: w, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = front.Serve(w.network) }() // until closeRoom
	var err error
	w.keys, err = w.server.CreateRoom(origin)
	w.must(err)
	w.owner, w.guest = w.enter("Ada", w.keys.OwnerKey), w.enter("Ben", w.keys.InviteKey)
	go w.owner.follow()
	return func() {
		w.guest.unwatch()
		w.must(front.Close())
		w.server.Close()
	}
}

func (w *world) jump(d time.Duration) {
	w.setBack += max(0, -d)
	w.skew.Add(int64(d))
	w.server.Tick()
}

// play has people act and faults strike.
func (w *world) play() {
	deeds, blows := newDice(w.plan.seed, 3), newDice(w.plan.seed, 4)
	for range w.plan.deeds {
		w.act(deeds)
		pause := deeds.spell() / 4
		if len(w.plan.faults) > 0 && blows.oneIn(3) {
			// Most of what can go wrong takes a few round trips.
			wait := min(pause, blows.upTo(pick(blows, 6*w.plan.latency+2*w.plan.fsync, time.Minute)))
			time.Sleep(wait)
			f, lasting := pick(blows, w.plan.faults...), blows.spell()
			w.note("fault    %s, %s", f.name, lasting.Round(time.Millisecond))
			f.strike(w, lasting)
			pause -= wait
		}
		time.Sleep(pause)
	}
	time.Sleep(10 * time.Second)
}

// settle lets the faults wear off and the Agent finish, and shows that it still
// works. A message that it has kept runs when it is next addressed.
func (w *world) settle() {
	w.note("calm")
	time.Sleep(3 * time.Minute) // the longest spell
	for range 2 * 8 {           // each message of a full queue may be kept once
		w.rest()
		probe := w.newMark()
		w.owner.send(roomtest.Frame{Type: room.FrameChat, Targets: []string{w.agentID}, Text: probe + " say"})
		w.rest()
		var answered bool
		if w.edit(func() { answered = len(w.replies(probe)) > 0 || w.stuck != "" }); answered {
			break
		}
	}
	// A hosted Room keeps lost participants and void cards until they expire,
	// which is later by as much as its clock has gone back.
	if w.strict {
		time.Sleep(w.setBack)
		if len(w.owner.state().Approvals) > 0 {
			time.Sleep(room.MaxCardLifetime)
		}
	}
	w.final = w.owner.state()
}

// rest waits until the Agent is connected and has had nothing to do for longer
// than any back-off.
func (w *world) rest() {
	const look = 4 * time.Second
	for quiet, deadline := 0, time.Now().Add(3*time.Hour); quiet < 4; quiet++ {
		time.Sleep(look)
		state := "it is not running"
		if r := w.resident.Load(); r != nil {
			e, status := r.Diagnostics().Execution, r.Status()
			w.agentID = status.ParticipantID
			if e.ActiveLanes+e.UnsentMessages == 0 && agentIn(w.owner.state()) != "" {
				continue
			}
			state = fmt.Sprintf("%+v, %s", e, status.LastError)
		}
		if quiet = -1; time.Now().After(deadline) {
			w.edit(func() { w.stuck = state })
			return
		}
	}
}
