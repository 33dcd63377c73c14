// Keeps one session of the call as it should be: sending this person's tracks,
// and receiving everyone else's.

import { Refusal, sendFrame } from "../api.js";
import { state } from "../state.js";
import { play } from "./play.js";

export class Line {
  #peer;
  /** @type {Map<MediaStreamTrack, string>} the name of each track being sent */
  #sending = new Map();
  /** @type {Map<string, () => void>} how to stop playing each track received */
  #playing = new Map();
  #published = 0;
  #muted = false;
  #listed = false;
  #closed = false;

  /** @param {import("./peer.js").Peer} peer */
  constructor(peer) {
    this.#peer = peer;
    this.sessionId = peer.sessionId;
  }

  /** Whether the Room has had this session, and has it no longer. */
  dropped() {
    const listed = state.facts.callers.some((caller) => caller.sessionId === this.sessionId);
    this.#listed ||= listed;
    return this.#listed && !listed;
  }

  close() {
    this.#closed = true;
    this.#peer.close();
    for (const stop of this.#playing.values()) stop();
    this.#playing.clear();
  }

  /**
   * @param {MediaStreamTrack[]} tracks
   * @param {boolean} muted
   */
  async send(tracks, muted) {
    if (muted !== this.#muted) await sendFrame({ type: "mute", muted });
    this.#muted = muted;
    for (const [track, trackName] of this.#sending) {
      if (tracks.includes(track)) continue;
      await sendFrame({ type: "unpublish", trackName });
      this.#sending.delete(track);
    }
    for (const track of tracks.filter((t) => !this.#sending.has(t))) {
      // A name is never used twice, so that nobody takes a new track for the old.
      const name = `${track.kind}-${state.facts.you.id}${this.#published++ || ""}`;
      await this.#peer.publish(track, name);
      this.#sending.set(track, name);
    }
  }

  async receive() {
    const sources = state.facts.callers
      .filter((caller) => caller.id !== state.facts.you.id)
      .flatMap((caller) => caller.tracks.map(({ trackName, mid }) => ({ caller, sessionId: caller.sessionId, trackName, key: `${caller.sessionId} ${mid}` })));
    for (const [key, stop] of this.#playing) {
      if (sources.some((source) => source.key === key)) continue;
      stop();
      this.#playing.delete(key);
    }
    const fresh = sources.filter((source) => !this.#playing.has(source.key));
    if (fresh.length === 0) return;
    // If one has just ended, the next update says so, and the rest are asked for again.
    const tracks = await this.#peer.subscribe(fresh).catch(ignore("track_not_found"));
    for (const [i, { caller, sessionId, trackName, key }] of fresh.entries()) {
      const track = tracks?.[i];
      if (!track || this.#closed) return;
      this.#playing.set(key, play(caller, track));
      if (caller.kind !== "agent") continue;
      await sendFrame({ type: "agent-voice-ready", agentParticipantId: caller.id, sessionId, trackName }).catch(
        ignore("agent_not_in_room", "voice_reply_not_authorized", "agent_publication_not_ready"),
      );
    }
  }
}

/** @param {string[]} codes */
const ignore = (...codes) => (/** @type {unknown} */ error) => {
  if (!(error instanceof Refusal && codes.includes(error.code))) throw error;
};
