package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func liveView(surface string, revision int64) room.LiveView {
	return room.LiveView{SurfaceID: surface, Revision: revision, Data: map[string]any{}, Root: map[string]any{"type": "Text", "text": "Hi"}, TaskRequestID: "forged"}
}

func bundle(title string) room.Bundle {
	return room.Bundle{
		Version: 1, Manifest: room.Manifest{Title: title, NetworkOrigins: []string{}},
		HTML: "<p>", CSS: "p{}", JS: ";", InitialState: json.RawMessage(`{"from":"` + title + `"}`),
	}
}

// folded returns the code that a profile gives for one that the hosted service hides.
func folded(config server.Config, code room.Code) room.Code {
	if config.Strict {
		return room.CodeRoomUnavailable
	}
	return code
}

func (s *scene) otherAgent(t *testing.T) *agent {
	return joinAgent(t, s.Endpoint, room.JoinArgs{RoomID: s.keys.RoomID, Name: "Other", InviteKey: s.keys.OwnerKey})
}

func (s *scene) publishApp(t *testing.T, task, title string) (result room.Published) {
	t.Helper()
	check(t, json.Unmarshal(must(s.bot.PublishApp(t.Context(), task, bundle(title)))(t), &result))
	return result
}

func TestOnlyATasksAgentPublishesItsLiveViewAndOnlyForwards(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := newScene(t, config)
		task := s.owner.StartTask(s.bot.id, "Show")
		publish := func(a *agent, task string, view room.LiveView) error {
			_, err := a.PublishLiveView(t.Context(), task, view)
			return err
		}
		cursor := s.owner.State().Cursor
		check(t, publish(s.bot, task, liveView("a", 1)))
		check(t, publish(s.bot, task, liveView("a", 2)))
		state := s.owner.State()
		if view := state.LiveViews[task]; view.TaskRequestID != task || view.AuthorityAgentID != s.bot.id || state.Cursor != cursor {
			t.Errorf("the view is %+v, and the cursor went from %d to %d", view, cursor, state.Cursor)
		}
		wantCode(t, publish(s.bot, task, liveView("a", 2)), "live_view_revision_conflict")
		wantCode(t, publish(s.bot, task, liveView("b", 3)), "live_view_surface_mismatch")
		wantCode(t, publish(s.otherAgent(t), task, liveView("a", 3)), "live_view_not_authorized")
		wantCode(t, publish(s.bot, task, liveView("a", 0)), folded(config, "invalid_live_view"))
		wantCode(t, publish(s.bot, "no-such-task", liveView("a", 3)), folded(config, room.CodeUnknownTask))

		for range room.MaxViews - 1 {
			check(t, publish(s.bot, s.owner.StartTask(s.bot.id, "More"), liveView("a", 1)))
		}
		wantCode(t, publish(s.bot, s.owner.StartTask(s.bot.id, "One more"), liveView("a", 1)), "live_view_capacity")
		check(t, publish(s.bot, task, liveView("a", 3)))
	})
}

func TestOnlyAHostedRoomRefusesALiveViewsOddTextOrLateStart(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := newScene(t, config)
		blank, arrow := liveView("a", 1), liveView("a", 1)
		blank.Data["name"], arrow.Root["text"] = "", "v1.2 -> v1.3"
		for code, view := range map[room.Code]room.LiveView{"invalid_live_view_data": blank, "invalid_live_view_component": arrow, "live_view_revision_conflict": liveView("a", 2)} {
			if _, err := s.bot.PublishLiveView(t.Context(), s.owner.StartTask(s.bot.id, "Show"), view); !config.Strict {
				check(t, err)
			} else if !errors.Is(err, code) && !errors.Is(err, room.CodeRoomUnavailable) {
				t.Errorf("got %v, want %s", err, code)
			}
		}
	})
}

func TestRemovingAnAppMakesSpaceForAnother(t *testing.T) {
	s := newScene(t, server.Config{})
	var last room.Publication
	for range room.MaxGeneratedApps {
		last = s.publishApp(t, s.owner.StartTask(s.bot.id, "Build"), "One").Publication
	}
	task := s.owner.StartTask(s.bot.id, "One more")
	_, err := s.bot.PublishApp(t.Context(), task, bundle("Fifth"))
	wantCode(t, err, "generated_app_capacity")

	removal := roomtest.Frame{Type: room.FrameAppRemove, AppWrite: room.AppWrite{AppInstanceID: last.AppInstanceID}}
	_, err = roomtest.Join(t, s.keys.RoomURL, "Bo").Try(removal)
	wantCode(t, err, "forbidden")
	s.owner.Send(removal)
	wantCode(t, writeState(s.owner, last.AppInstanceID, 0, `{}`), "app_unavailable")
	s.publishApp(t, task, "Fifth")
}

func writeState(h *roomtest.Human, id string, revision int64, state string) error {
	_, err := h.Try(roomtest.Frame{Type: room.FrameAppState, AppWrite: room.AppWrite{AppInstanceID: id, ExpectedRevision: &revision, State: json.RawMessage(state)}})
	return err
}

// private calls a private route with the parts of a handle.
func (s *scene) private(t *testing.T, method, path, participant, token, body string) (int, string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body)))(t)
	request.Header = http.Header{"Origin": {s.URL}, room.HeaderRoom: {s.keys.RoomID}, room.HeaderParticipant: {participant}, room.HeaderToken: {token}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(t))
}

func TestANewBundleKeepsTheAppsIdentityAndState(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := newScene(t, config)
		task := s.owner.StartTask(s.bot.id, "Build")
		first := s.publishApp(t, task, "One")
		id := first.Publication.AppInstanceID
		if again := s.publishApp(t, task, "One"); first.Duplicate || first.Updated || !again.Duplicate || again.Publication != first.Publication {
			t.Errorf("a repeat gave %+v after %+v", again, first)
		}
		check(t, writeState(s.owner, id, 0, `{"z":1,"a":2}`))
		second := s.publishApp(t, task, "Two")
		if p := second.Publication; !second.Updated || p.AppInstanceID != id || p.BundleRevision != 2 || p.StateRevision != 1 || p.Title != "Two" {
			t.Errorf("a new bundle gave %+v", second)
		}
		path := room.PathGeneratedApp + "?appInstanceId=" + id
		if _, body := s.private(t, http.MethodGet, path, s.owner.ParticipantID, s.owner.Token, ""); !strings.Contains(body, `"state":{"z":1,"a":2}`) {
			t.Errorf("the App is %s", body)
		}
		if status, _ := s.private(t, http.MethodGet, path, s.owner.ParticipantID, "wrong", ""); status != http.StatusUnauthorized {
			t.Errorf("a stranger got status %d", status)
		}

		_, err := s.otherAgent(t).PublishApp(t.Context(), task, bundle("Theirs"))
		wantCode(t, err, "agent_only")
		_, err = s.bot.PublishApp(t.Context(), task, bundle(""))
		wantCode(t, err, folded(config, "generated_app_bundle_invalid"))
		for range room.MaxGeneratedApps - 1 {
			s.publishApp(t, s.owner.StartTask(s.bot.id, "More"), "More")
		}
		_, err = s.bot.PublishApp(t.Context(), s.owner.StartTask(s.bot.id, "One more"), bundle("Fifth"))
		wantCode(t, err, folded(config, "generated_app_capacity"))
	})
}

func TestSharedStateRefusesStaleLargeFrequentAndViewersWrites(t *testing.T) {
	s := newScene(t, server.Config{})
	id := s.publishApp(t, s.owner.StartTask(s.bot.id, "Build"), "One").Publication.AppInstanceID
	viewer := roomtest.Join(t, s.owner.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: room.Viewer}).Invite.URL, "Vi")
	wantCode(t, writeState(viewer, id, 0, `{}`), room.CodeForbidden)
	wantCode(t, writeState(s.owner, "generated:other", 0, `{}`), "app_unavailable")
	wantCode(t, writeState(s.owner, id, 1, `{}`), "generated_app_state_conflict")
	wantCode(t, writeState(s.owner, id, 0, `[]`), "generated_app_state_invalid")
	sized := func(n int) string { return `{"a":"` + strings.Repeat("a", n-len(`{"a":""}`)) + `"}` }
	wantCode(t, writeState(s.owner, id, 0, sized(room.MaxAppStateBytes+1)), "generated_app_state_invalid")

	const fit = room.MaxAppStateWindowUse / room.MaxAppStateBytes
	// The clock runs on, so a window may end midway, but not twice.
	var revision int64
	for writeState(s.owner, id, revision, sized(room.MaxAppStateBytes)) == nil && revision <= 2*fit {
		revision++
	}
	if revision < fit || revision > 2*fit {
		t.Errorf("%d of the largest writes were taken, want %d", revision, fit)
	}
	s.Advance(room.AppStateWindow)
	check(t, writeState(s.owner, id, revision, `{}`))
}

// board is a scene whose server has one Room App.
type board struct {
	*scene
	t  *testing.T
	id string
}

func newBoard(t *testing.T, config server.Config) board {
	config.Apps = []room.CatalogApp{{ID: "board", Label: "Board"}}
	s := newScene(t, config)
	return board{s, t, config.Apps[0].InstanceID(s.keys.RoomID)}
}

// open does what a person's page does once the App has shaken hands.
func (b board) open(h *roomtest.Human) *server.AppLink {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Authorization", "Bearer "+h.Token)
	link := must(must(b.Authenticate(request, b.keys.RoomID))(b.t).OpenApp(b.id, 0))(b.t)
	b.t.Cleanup(link.Close)
	check(b.t, link.Send(room.AppMessage{Type: room.AppReady}))
	return link
}

func (b board) request(id string) (string, error) {
	result, err := b.bot.RequestApp(b.t.Context(), room.AppRequest{AppInstanceID: id, Payload: json.RawMessage(`{"q":1}`)})
	return string(result), err
}

// ask sends a request, and returns its id once the page has it, and a function
// that waits for its end.
func (b board) ask(link *server.AppLink) (id string, wait func() (string, error)) {
	var result string
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = b.request(b.id)
		done <- err
	}()
	testenv.Eventually(b.t, "the request", func() bool {
		for _, m := range must(link.Next())(b.t) {
			if m.Type == room.AppAgentRequest && string(m.Payload) == `{"q":1}` {
				id = m.RequestID
			}
		}
		return id != ""
	})
	return id, func() (string, error) {
		err := <-done
		return result, err
	}
}

func (b board) waitListed(callable bool) {
	for !slices.ContainsFunc(frame[*room.Batch](b.bot).RoomApps, func(a room.App) bool { return a.AppInstanceID == b.id && a.Callable == callable }) {
		continue
	}
}

func TestARoomAppAnswersThroughOnePage(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		b := newBoard(t, config)
		_, err := b.request(b.id)
		wantCode(t, err, "host_unavailable")
		_, err = b.request(b.publishApp(t, b.owner.StartTask(b.bot.id, "Build"), "One").Publication.AppInstanceID)
		wantCode(t, err, "app_unavailable")

		page := b.open(b.owner)
		b.waitListed(true)
		id, wait := b.ask(page)
		second := b.open(roomtest.Join(t, b.keys.RoomURL, "Bo"))
		answer := func(link *server.AppLink, result string) {
			check(t, link.Send(room.AppMessage{Type: room.AppAgentResponse, RequestID: id, OK: new(true), Result: json.RawMessage(result)}))
		}
		answer(second, `{"from":"a page that was not asked"}`)
		answer(page, `{"a":1}`)
		answer(page, `{"a":2}`)
		if result, err := wait(); result != `{"ok":true,"result":{"a":1}}` {
			t.Errorf("got %s, %v", result, err)
		}

		if config.Strict {
			b.waitListed(false)
			_, err = b.request(b.id)
			wantCode(t, err, "ambiguous_host")
		}
	})
}

func TestEveryWayThatARequestCanFailHasItsCode(t *testing.T) {
	for code, end := range map[room.Code]func(b board, page *server.AppLink, id string){
		"timeout":            func(b board, _ *server.AppLink, _ string) { b.Advance(room.AppRequestTimeout + time.Second) },
		"host_disconnected":  func(_ board, page *server.AppLink, _ string) { page.Close() },
		"agent_disconnected": func(b board, _ *server.AppLink, _ string) { b.bot.stream.Close() },
		"host_unavailable": func(b board, page *server.AppLink, _ string) {
			check(b.t, page.Send(room.AppMessage{Type: room.AppUnready}))
		},
		"invalid_response": func(b board, page *server.AppLink, id string) {
			check(b.t, page.Send(room.AppMessage{Type: room.AppAgentResponse, RequestID: id, OK: new(true), Result: json.RawMessage("[]")}))
		},
		"app_request_failed": func(b board, page *server.AppLink, id string) {
			check(b.t, page.Send(room.AppMessage{Type: room.AppAgentResponse, RequestID: id}))
		},
		"No such row": func(b board, page *server.AppLink, id string) {
			check(b.t, page.Send(room.AppMessage{Type: room.AppAgentResponse, RequestID: id, Error: "No such row"}))
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			b := newBoard(t, server.Config{})
			page := b.open(b.owner)
			id, wait := b.ask(page)
			end(b, page, id)
			_, err := wait()
			wantCode(t, err, code)
			if client.SeatLost(err) {
				t.Errorf("%v reads as a lost seat", err)
			}
		})
	}
}

func TestARoomHasFourRequestsInFlight(t *testing.T) {
	b := newBoard(t, server.Config{})
	page := b.open(b.owner)
	for range 4 {
		_, wait := b.ask(page)
		defer func() { _, _ = wait() }()
	}
	_, err := b.request(b.id)
	wantCode(t, err, "too_many_requests")
	page.Close()
}

func TestAViewersOrRemovedPersonsPageCannotActThroughAnApp(t *testing.T) {
	b := newBoard(t, server.Config{})
	bo := roomtest.Join(t, b.keys.RoomURL, "Bo")
	page := b.open(bo)
	b.owner.Send(roomtest.Frame{Type: room.FrameSetRole, TargetParticipantID: bo.ParticipantID, Role: room.Viewer})
	for _, kind := range []string{room.AppSendState, room.AppSendReliable, room.AppSendRealtime, room.AppSendTo} {
		check(t, page.Send(room.AppMessage{Type: kind, ExpectedRevision: new(int64(0)), State: json.RawMessage("{}"), Payload: json.RawMessage("{}")}))
		if messages := must(page.Next())(t); messages[len(messages)-1].Error != room.CodeForbidden {
			t.Errorf("%s gave %+v", kind, messages)
		}
	}
	_, err := b.request(b.id)
	wantCode(t, err, "host_unavailable")

	b.owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: bo.ParticipantID})
	_, err = page.Next()
	wantCode(t, err, room.CodeRemoved)
}

func TestAPageThatStopsReadingIsCutOffRatherThanQueuedFor(t *testing.T) {
	b := newBoard(t, server.Config{})
	talker, sleeper := b.open(b.owner), b.open(roomtest.Join(t, b.keys.RoomURL, "Bo"))
	payload := json.RawMessage(`{"a":"` + strings.Repeat("a", 16_000) + `"}`)
	limited := false
	for range 5 {
		for range 40 {
			check(t, talker.Send(room.AppMessage{Type: room.AppSendRealtime, Payload: payload}))
		}
		limited = limited || slices.ContainsFunc(must(talker.Next())(t), func(m room.AppMessage) bool { return m.Error == room.CodeRateLimited })
		b.Advance(time.Second)
	}
	_, err := sleeper.Next()
	wantCode(t, err, "app_overrun")
	if !limited {
		t.Error("no message was over the rate")
	}
}

func TestTheRouteForAppRequestsGivesRealStatuses(t *testing.T) {
	b := newBoard(t, server.Config{})
	headers := rawHeaders(t, b.Server)
	b.keys.RoomID, b.id = headers[1], room.CatalogApp{ID: "board"}.InstanceID(headers[1])
	for body, want := range map[string]string{
		`{"appInstanceId":"other:1","payload":{}}`:                                               `404 {"error":"app_unavailable"`,
		`{"appInstanceId":"` + b.id + `","payload":{}}`:                                          `409 {"error":"host_unavailable"`,
		`{"appInstanceId":"` + b.id + `","payload":[]}`:                                          `400 {"error":"invalid_request"`,
		`{"appInstanceId":"` + b.id + `","payload":{"a":"` + strings.Repeat("a", 16<<10) + `"}}`: `413 {"error":"request_too_large"`,
	} {
		status, reply := b.private(t, http.MethodPost, room.PathAppRequest, headers[3], headers[5], body)
		if got := fmt.Sprint(status, " ", reply); !strings.HasPrefix(got, want) {
			t.Errorf("%.60s: got %s, want %s", body, got, want)
		}
	}
}
