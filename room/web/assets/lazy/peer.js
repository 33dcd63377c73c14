// One connection to the server's SFU, with its signalling. It carries tracks or
// data channels, and is never repaired: its owner opens another.

import { post, Refusal, sendFrame } from "../api.js";
import { apiPath } from "../state.js";

const connectWithin = 15_000;
const recoverWithin = 5000;

/** The server answered, but no packet got through to its media port. */
export class Unreachable extends Error {}

export class Peer {
  #pc;
  #lost;
  #closing = new AbortController();
  #timer = 0;
  /** @type {Promise<unknown>} the last exchange of descriptions, which the next waits for */
  #exchange = Promise.resolve();

  /**
   * Opens a session, which replaces this person's last one of the same purpose.
   * @param {object} options
   * @param {"participant-reliable"} [options.purpose] for data channels; a call has none
   * @param {() => void} options.lost is called at most once, if the open peer fails
   */
  static async open({ purpose, lost }) {
    const { sessionId, iceServers } = await post(`${apiPath}/sfu/session`, { purpose });
    const peer = new Peer(sessionId, new RTCPeerConnection({ iceServers, bundlePolicy: "max-bundle" }));
    try {
      await peer.#connect();
    } catch (error) {
      peer.close();
      throw error;
    }
    peer.#lost = lost;
    return peer;
  }

  /**
   * @param {string} sessionId
   * @param {RTCPeerConnection} pc
   */
  constructor(sessionId, pc) {
    this.sessionId = sessionId;
    this.#pc = pc;
    this.#lost = () => {};
    pc.addEventListener("connectionstatechange", () => {
      clearTimeout(this.#timer);
      if (pc.connectionState === "failed") this.#fail();
      if (pc.connectionState === "disconnected") this.#timer = setTimeout(() => this.#fail(), recoverWithin);
    });
  }

  async #connect() {
    const pc = this.#pc;
    pc.createDataChannel("server-events");
    await this.#offer("datachannels/establish", () => ({ dataChannel: { location: "remote", dataChannelName: "server-events" } }));
    await new Promise((resolve, reject) => {
      const check = () => pc.connectionState === "connected" && resolve(undefined);
      pc.addEventListener("connectionstatechange", check);
      setTimeout(() => reject(new Unreachable()), connectWithin);
      check();
    });
  }

  /** It is safe to call twice. */
  close() {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    clearTimeout(this.#timer);
    this.#pc.close();
    sendFrame({ type: "hang-up", sessionId: this.sessionId }).catch(() => {}); // the server also notices by itself
  }

  #fail() {
    if (this.#closing.signal.aborted) return;
    this.close();
    this.#lost();
  }

  /**
   * @param {string} route
   * @param {object} fields
   * @param {"POST" | "PUT"} [method]
   */
  #signal(route, fields, method) {
    return post(`${apiPath}/sfu/${route}`, { sessionId: this.sessionId, ...fields }, method);
  }

  /**
   * The offer goes without waiting for candidates: the server learns our
   * address from our packets.
   * @param {string} route
   * @param {() => object} fields may read the mids of the offer
   */
  async #offer(route, fields) {
    await this.#pc.setLocalDescription();
    const reply = await this.#signal(route, { ...fields(), sessionDescription: this.#pc.localDescription });
    await this.#pc.setRemoteDescription(reply.sessionDescription);
  }

  /**
   * Runs one exchange at a time. One that breaks off half way fails the peer.
   * @template T
   * @param {() => Promise<T>} exchange
   * @returns {Promise<T>}
   */
  #negotiate(exchange) {
    // A connection that is closed never settles the promises that it has made.
    const { signal } = this.#closing;
    /** @type {Promise<T>} */
    const result = new Promise((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      this.#exchange.then(exchange).then(resolve, reject);
    });
    this.#exchange = result.catch((error) => (error instanceof Refusal && error.code === "track_not_found") || this.#fail());
    return result;
  }

  /**
   * @param {MediaStreamTrack} track
   * @param {string} trackName
   */
  publish(track, trackName) {
    return this.#negotiate(async () => {
      const line = this.#pc.addTransceiver(track, { direction: "sendonly" });
      await this.#offer("tracks", () => ({ tracks: [{ location: "local", trackName, kind: track.kind, mid: line.mid }] }));
      await this.#signal("publish-confirm", { trackName, kind: track.kind });
    });
  }

  /**
   * @param {{sessionId: string, trackName: string}[]} sources
   * @returns {Promise<(MediaStreamTrack | undefined)[]>} in the same order
   */
  subscribe(sources) {
    return this.#negotiate(async () => {
      const tracks = sources.map(({ sessionId, trackName }) => ({ location: "remote", sessionId, trackName }));
      const reply = await this.#signal("tracks", { tracks });
      await this.#pc.setRemoteDescription(reply.sessionDescription);
      await this.#pc.setLocalDescription();
      await this.#signal("renegotiate", { sessionDescription: this.#pc.localDescription }, "PUT");
      const lines = this.#pc.getTransceivers();
      return reply.tracks.map((/** @type {{mid: string}} */ { mid }) => lines.find((line) => line.mid === mid)?.receiver.track);
    });
  }

  /**
   * Opens this end of a reliable, ordered channel.
   * @param {{location: "local" | "remote", dataChannelName: string, waitForAck?: boolean} & Record<string, unknown>} channel
   * @param {string} [transport]
   * @returns {Promise<RTCDataChannel>} once it is open
   */
  async channel(channel, transport) {
    const reply = await this.#signal("datachannels/new", { transport, dataChannels: [channel] });
    const [{ id, errorCode }] = reply.dataChannels;
    if (errorCode) throw new Refusal(errorCode, "The data channel could not be opened.");
    const opened = this.#pc.createDataChannel(channel.dataChannelName, { negotiated: true, id });
    await new Promise((resolve, reject) => {
      opened.addEventListener("open", resolve);
      setTimeout(() => reject(new Unreachable()), connectWithin);
      if (opened.readyState === "open") resolve(undefined);
    });
    if (channel.waitForAck) opened.send("ack");
    return opened;
  }
}
