package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/media"
	"free4chat-agent/room/sfu"
)

const maxSignalBytes = 1 << 20

// newSessions is counted by participant, or under the hosted rules by address,
// and for each route apart.
var newSessions = budget{"sessions", 20, time.Minute}

// connection is a session of the SFU that a Room knows of.
type connection struct {
	*sfu.Session
	// turn is held through each call, from its check until its outcome is
	// recorded, so that no other call can make use of what is still unrecorded.
	turn sync.Mutex
}

// signal is one call of a signalling route.
type signal struct {
	room.SFURequest
	route   string
	request *http.Request
	hub     *hub
	own     *connection // that of SessionID, on the routes that take one
}

func (s *Server) addMediaRoutes() {
	type serve func(*signal) (room.SFUReply, error)
	add := func(method, name string, serve serve) {
		handler := route(method, func(w http.ResponseWriter, r *http.Request) (any, error) {
			c, err := s.readSignal(w, r)
			if err != nil {
				return nil, err
			}
			c.route = name
			reply, err := serve(c)
			return reply, explainSFU(err)
		})
		s.mux.Handle(room.PathSFU+name, handler)
		s.mux.Handle(room.PathRooms+"/{room}/sfu/"+name, handler) // where a browser sends its cookie
	}
	add(http.MethodPost, room.SFUHumanSession, (*signal).open)
	add(http.MethodPost, room.SFUAgentSession, (*signal).open)
	add(http.MethodPost, room.SFUDataSession, (*signal).open)
	add(http.MethodPost, room.SFURoomMedia, (*signal).speakers)
	add(http.MethodPost, room.SFUEstablish, inSession((*signal).establish))
	add(http.MethodPut, room.SFURenegotiate, inSession((*signal).renegotiate))
	add(http.MethodPost, room.SFUTracks, inSession((*signal).tracks))
	add(http.MethodPost, room.SFUConfirmPublished, inSession(ruling((*media.Peer).Confirm)))
	add(http.MethodPost, room.SFUTrackActive, inSession((*signal).announce))
	add(http.MethodPut, room.SFUCloseTracks, inSession((*signal).closeTracks))
	add(http.MethodPost, room.SFUNewChannels, inSession((*signal).openChannels))
	add(http.MethodPut, room.SFUCloseChannels, inSession((*signal).closeChannels))
	add(http.MethodPost, room.SFUDataReady, inSession(ruling((*media.Peer).SetReady)))
	s.mux.HandleFunc(room.PathSFU, func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, room.Refuse("not_found", "There is no such signalling route."))
	})
	private(s, room.PathTranscript, smallBytes, decodeAs, growing(s, state.Agent.AppendSegment))
}

// readSignal takes the credentials from the body, where an Agent puts them, or
// else from a person's cookie or Authorization header.
func (s *Server) readSignal(w http.ResponseWriter, r *http.Request) (*signal, error) {
	if err := s.checkOrigin(r, bearer(r) == ""); err != nil {
		return nil, err
	}
	body, err := readBody(w, r, maxSignalBytes, "request_too_large")
	if err != nil {
		return nil, err
	}
	c := &signal{request: r}
	if json.Unmarshal(body, &c.SFURequest) != nil {
		return nil, room.Refuse("invalid_json", "The request is not a JSON object of the right shape.")
	}
	if c.Token == "" {
		if c.Token, err = s.credential(r); err != nil {
			return nil, err
		}
	}
	if c.Room = cmp.Or(r.PathValue("room"), c.Room); c.Room == "" || c.Token == "" {
		return nil, room.Refuse("missing_session", "Send room, participantId and token.")
	}
	if c.hub, err = s.hub(c.Room); err != nil {
		return nil, err
	}
	return c, c.as(func(p *media.Peer) error {
		if !s.allow(agentCalls, p.ID) {
			return errRate
		}
		return nil
	})
}

// as runs f as the caller, who is checked anew each time.
func (c *signal) as(f func(*media.Peer) error) error {
	return c.hub.do(func(r *state.Room) error {
		p, err := r.Peer(c.ParticipantID, c.Token)
		if err == nil && c.own != nil {
			err = p.Owns(c.SessionID)
		}
		if err != nil {
			return err
		}
		return f(p)
	})
}

// ask puts the request to one of the Room's rules.
func (c *signal) ask(rule func(*media.Peer, room.SFURequest) error) error {
	return c.as(func(p *media.Peer) error { return rule(p, c.SFURequest) })
}

// record tells the Room what the SFU has done, whatever has become of the caller.
func (c *signal) record(f func(*state.Room)) error {
	return c.hub.do(func(r *state.Room) error {
		f(r)
		return nil
	})
}

// ruling serves a route that needs the Room alone.
func ruling(rule func(*media.Peer, room.SFURequest) error) func(*signal) (room.SFUReply, error) {
	return func(c *signal) (room.SFUReply, error) { return room.SFUReply{}, c.ask(rule) }
}

// inSession serves a route that works on the caller's own session.
func inSession(serve func(*signal) (room.SFUReply, error)) func(*signal) (room.SFUReply, error) {
	return func(c *signal) (room.SFUReply, error) {
		if err := c.as(func(p *media.Peer) error {
			c.own = c.hub.connections[c.SessionID]
			return p.Owns(c.SessionID)
		}); err != nil {
			return room.SFUReply{}, err
		}
		c.own.turn.Lock()
		defer c.own.turn.Unlock()
		return serve(c)
	}
}

func (c *signal) open() (room.SFUReply, error) {
	s := c.hub.server
	if err := c.as(func(p *media.Peer) error {
		who := p.ID
		if s.rules.PerAddress {
			who = s.client(c.request)
		}
		if !s.allow(newSessions, c.route+" "+who) {
			return errRate
		}
		return p.MayOpen(c.route)
	}); err != nil {
		return room.SFUReply{}, err
	}
	release, err := s.takeSocket()
	if err != nil {
		return room.SFUReply{}, err
	}
	session, err := s.config.SFU.NewSession()
	if err != nil {
		release()
		return room.SFUReply{}, err
	}
	reply := room.SFUReply{ICEServers: append([]room.ICEServer{}, s.config.ICEServers...)}
	if err = c.as(func(p *media.Peer) (err error) {
		if reply.SessionID, err = p.Open(c.route, c.Purpose); err == nil {
			c.hub.connections[reply.SessionID] = &connection{Session: session}
		}
		return err
	}); err != nil {
		session.Close()
	}
	go func() { // at the latest, the session ends with its Room
		defer release()
		<-session.Done()
		_ = c.record(func(r *state.Room) { r.Media.SessionEnded(reply.SessionID) })
	}()
	return reply, err
}

// cut stops what the Room no longer allows. It runs with the hub locked, so
// that nobody learns of a revocation while packets still flow; the SFU does
// not wait for the network to do it.
func (h *hub) cut(cuts []media.Cut) {
	for _, cut := range cuts {
		c := h.connections[cut.SessionID]
		c.CloseTracks(cut.Mids...)
		for _, id := range cut.Channels {
			c.CloseChannel(id)
		}
		if cut.Whole {
			c.Close()
			delete(h.connections, cut.SessionID)
		}
	}
}

func explainSFU(err error) error {
	switch {
	case errors.Is(err, sfu.ErrClosed):
		return room.CodeUnauthorized.Because("That media session has ended. Open a new one.")
	case errors.Is(err, sfu.ErrCapacity):
		return room.Refuse("sfu_capacity_exceeded", "The media server or this session is full. Try a new session shortly.")
	case errors.Is(err, sfu.ErrNegotiation):
		return room.Refuse("invalid_session_description", "Negotiation failed: %v.", err)
	}
	return err
}

// mediaStatus returns the HTTP status of a code of the media routes, or 0.
func mediaStatus(code room.Code) int {
	switch code {
	case "agent_media_disabled", "agent_media_not_authorized", "agent_media_purpose_required", "agent_media_direction_forbidden",
		"live_transcript_not_authorized", "meeting_notes_not_authorized", "voice_reply_not_authorized",
		"agent_video_forbidden", "agent_publish_invalid_track_count", "human_publish_only",
		"agent_datachannel_forbidden", "agent_datachannel_shape_forbidden", "participant_data_transport_unavailable",
		"participant_direct_transport_forbidden", "participant_direct_channel_shape_forbidden", "participant_direct_pair_not_authorized":
		return http.StatusForbidden
	case "track_not_found", "datachannel_session_not_found", "not_found":
		return http.StatusNotFound
	case "agent_publication_not_ready", "live_transcript_inactive", "live_transcript_epoch_mismatch":
		return http.StatusConflict
	case "sfu_not_configured", "sfu_capacity_exceeded", "agent_media_capacity_exceeded", "agent_publish_capacity_exceeded":
		return http.StatusServiceUnavailable
	}
	return 0
}
