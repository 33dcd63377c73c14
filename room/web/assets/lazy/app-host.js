// Runs one App in its sandbox, and stands between it and the Room. The App talks
// over a MessagePort, and the Room over a socket of the App's own (apps.go).
// Nothing that comes from the port is trusted.

import { randomId } from "../api.js";
import { make, setText } from "../dom.js";
import { apiPath, bookmarks, state } from "../state.js";
import { Caller } from "./caller.js";

/** @typedef {import("./outputs").AppMessage} AppMessage */

const maxMessageBytes = 64 << 10;
const maxBufferedBytes = 1 << 20;
const maxPending = 32;
const maxRecovery = 256 << 10;
const handshakeWithin = 15_000;
const longestWait = 5000;

export class AppHost {
  #status = make("p", { className: "app-status", role: "status" });
  element = make("div", { className: "app" }, this.#status);

  /** @type {WebSocket | undefined} */
  #socket;
  /** Whether the Room has opened the App on that socket. It hears nothing that is sent sooner. */
  #linked = false;
  /** @type {HTMLIFrameElement | undefined} */
  #frame;
  /** @type {MessagePort | undefined} */
  #port;
  /** @type {"loading" | "shaken" | "running"} running once the App has been told of the Room */
  #stage = "loading";
  /** @type {AppMessage[]} */
  #people = [];
  #readOnly = false;
  /** @type {AppMessage[]} the writes and unicasts that the Room has yet to answer, in order */
  #pending = [];
  #caller;
  #failures = 0;
  #retry = 0;
  #handshake = 0;

  /** @param {import("./outputs").App} app */
  constructor(app) {
    this.app = app;
    this.#caller = new Caller(app, { toRoom: (message) => !this.#toRoom(message), tell: (text) => setText(this.#status, text) });
    this.#connect();
  }

  close() {
    clearTimeout(this.#retry);
    clearTimeout(this.#handshake);
    this.#caller.setAccess();
    this.#socket?.close();
    this.#port?.close();
    this.#frame?.remove();
    this.#socket = this.#port = this.#frame = undefined;
  }

  // The Room's side.

  #connect() {
    const { appInstanceId, bundleRevision = 0 } = this.app;
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}${apiPath}/apps/${encodeURIComponent(appInstanceId)}?revision=${bundleRevision}`);
    this.#socket = socket;
    let why = "The App has lost the Room, so changes are not saved.";
    socket.addEventListener("message", ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "closed") why = message.message;
      else if (socket === this.#socket) this.#fromRoom(message);
    });
    socket.addEventListener("close", () => {
      if (socket !== this.#socket) return;
      this.#linked = false;
      this.#caller.setAccess();
      for (const request of this.#pending.splice(0)) this.#refuse(request, "delivery_unavailable", "The link was lost. This may or may not have gone through.");
      setText(this.#status, `${why} Trying again…`);
      this.#reconnect();
    });
  }

  #reconnect() {
    const wait = Math.min(longestWait, 250 * 2 ** this.#failures++);
    this.#retry = setTimeout(() => (state.online ? this.#connect() : this.#reconnect()), wait);
  }

  /** @param {AppMessage} message */
  #fromRoom(message) {
    if (message.type === "open") {
      [this.#linked, this.#failures] = [true, 0];
      setText(this.#status, "");
      // A Room App may have missed its peers' messages, so it starts afresh.
      if (this.#stage !== "loading" && this.app.bundleRevision) this.#toRoom({ type: "ready" });
      else this.#mount(message.frame);
    } else if (message.type === "capabilities") {
      this.#caller.setAccess(message.access);
    } else if (message.type === "relay_call_result") {
      this.#caller.relayed(message);
    } else if (message.type === "ready" && this.#stage === "shaken") {
      this.#start(message);
    } else if (this.#stage !== "running") {
      return; // meant for the document that was there before a reload
    } else if (message.type === "ready") {
      this.#showPeople(message);
      this.#toApp({ type: "shared_state", revision: message.revision, state: message.state });
    } else if (message.type === "participants") {
      this.#showPeople(message);
    } else if (message.type === "state_result" || message.type === "unicast_result") {
      this.#settle(this.#pending.shift() ?? {}, message);
    } else {
      this.#toApp(message);
    }
  }

  /** @param {AppMessage} ready */
  #start({ self, participants, readOnly = false, revision, state: shared }) {
    [this.#stage, this.#people, this.#readOnly] = ["running", participants, readOnly];
    const recovery = this.app.bundleRevision ? {} : { localRecovery: bookmarks.get(this.app.appInstanceId, null) };
    this.#toApp({ type: "ready", protocolVersion: 1, self, participants, readOnly, shared: { revision, state: shared }, ...recovery });
    this.element.toggleAttribute("data-running", true);
  }

  /** @param {AppMessage} message */
  #showPeople({ participants, readOnly = false }) {
    const lacks = (/** @type {AppMessage[]} */ list, /** @type {AppMessage} */ p) => !list.some((q) => q.participantId === p.participantId && q.name === p.name);
    for (const participant of this.#people) if (lacks(participants, participant)) this.#toApp({ type: "participant_leave", participant });
    for (const participant of participants) if (lacks(this.#people, participant)) this.#toApp({ type: "participant_join", participant });
    if (readOnly !== this.#readOnly) this.#toApp({ type: "read_only", readOnly });
    [this.#people, this.#readOnly] = [participants, readOnly];
  }

  /**
   * Tells the App what became of a request, and the person too of a write that
   * was lost, since the App may not.
   * @param {AppMessage} request
   * @param {AppMessage} result
   */
  #settle(request, result) {
    this.#toApp(result);
    if (result.type !== "state_result" || !this.#linked) return;
    const quiet = result.ok || request.handles?.includes(result.error);
    setText(this.#status, quiet ? "" : result.message);
  }

  /**
   * @param {AppMessage} message
   * @returns {[error: string, message: string] | undefined} why it was not sent
   */
  #toRoom(message) {
    let text;
    try {
      text = JSON.stringify(message);
    } catch {
      return ["unsupported_message", "The App sent something that is not JSON."];
    }
    if (text.length > maxMessageBytes || new Blob([text]).size > maxMessageBytes) return ["payload_too_large", "The App sent more than the Room takes."];
    if (!this.#linked || !this.#socket) return ["delivery_unavailable", "The App has lost the Room."];
    if (this.#socket.bufferedAmount > maxBufferedBytes) return ["rate_limited", "The App is sending too fast."];
    this.#socket.send(text);
    return undefined;
  }

  // The App's side.

  /** @param {{url: string, sandbox: string, allow: string}} frame */
  #mount({ url, sandbox, allow }) {
    this.#frame?.remove();
    this.#port?.close();
    this.#stage = "loading";
    const frame = make("iframe", { title: this.app.title, allow, referrerPolicy: "no-referrer", src: url });
    frame.setAttribute("sandbox", sandbox);
    frame.addEventListener("load", () => this.#bootstrap());
    this.#frame = frame;
    this.element.append(frame);
  }

  /** Offers a new port to whatever document the frame has loaded. */
  #bootstrap() {
    if (this.#stage !== "loading") this.#toRoom({ type: "unready" });
    this.#port?.close();
    this.element.toggleAttribute("data-running", false);
    const { port1, port2 } = new MessageChannel();
    const { appInstanceId, bundleRevision } = this.app;
    const handshakeToken = randomId();
    [this.#port, this.#stage, this.#pending] = [port1, "loading", []];
    port1.addEventListener("message", (event) => {
      const { data } = event;
      if (data?.appInstanceId !== appInstanceId) return;
      if (this.#stage === "running") this.#fromApp(event);
      else if (this.#stage === "loading" && data.type === "ready") this.#shake(data.handshakeToken === handshakeToken);
    });
    port1.start();
    clearTimeout(this.#handshake);
    this.#handshake = setTimeout(() => this.#stage === "loading" && setText(this.#status, "The App is not answering. Reload the page to start it again."), handshakeWithin);
    // The App's origin has no name to aim at.
    this.#frame?.contentWindow?.postMessage({ type: "room-app-bootstrap", protocolVersion: 1, appInstanceId, handshakeToken, bundleRevision }, "*", [port2]);
  }

  /** @param {boolean} genuine */
  #shake(genuine) {
    if (!genuine) {
      this.close();
      setText(this.#status, "The App gave a wrong handshake, and was stopped.");
      return;
    }
    this.#stage = "shaken";
    if (!this.#toRoom({ type: "ready" })) setText(this.#status, "");
  }

  /** @param {MessageEvent<AppMessage>} event */
  #fromApp(event) {
    const message = event.data;
    const { type, requestId, snapshot } = message;
    const generated = Boolean(this.app.bundleRevision);
    if (type === "capabilityRequest" && generated) {
      const port = this.#port;
      void this.#caller.call(event, this.#frame).then((result) => port === this.#port && this.#toApp({ type: "capability_result", requestId, result }));
    } else if (type === "sendGeneratedState" || (type === "sendReliableTo" && !generated)) {
      this.#request(message);
    } else if (!generated && ["sendReliable", "sendRealtime", "agentResponse"].includes(type)) {
      const why = this.#toRoom(message);
      if (why) this.#refuse(message, ...why);
      // An answer that cannot be sent would leave the Agent waiting.
      if (why && type === "agentResponse") this.#toRoom({ type, requestId, ok: true });
    } else if (type === "setLocalRecovery" && !generated && typeof snapshot === "string") {
      if (snapshot.length > maxRecovery) this.#refuse(message, "payload_too_large", "The snapshot is too long.");
      else bookmarks.set(this.app.appInstanceId, snapshot);
    } else if (type !== "milestone") {
      this.#refuse(message, "unsupported_message", "This App cannot send a message of that type.");
    }
  }

  /** @param {AppMessage} request one that the Room always answers */
  #request(request) {
    const { type, requestId, retries } = request;
    const handles = Array.isArray(request.handles) ? request.handles : retries ? ["generated_app_state_conflict"] : [];
    if (this.#pending.length >= maxPending) {
      this.#refuse(request, "too_many_pending", "The App is sending too fast.");
    } else if (requestId !== undefined && this.#pending.some((earlier) => earlier.requestId === requestId)) {
      this.#refuse(request, "duplicate_request_id", "A request with that id is under way.");
    } else {
      const why = this.#toRoom(request);
      if (why) this.#refuse(request, ...why);
      else this.#pending.push({ type, requestId, handles });
    }
  }

  /**
   * @param {AppMessage} request
   * @param {string} error
   * @param {string} message
   */
  #refuse(request, error, message) {
    const refusal = { requestId: request.requestId, error, message };
    if (request.type === "sendGeneratedState") this.#settle(request, { type: "state_result", ok: false, ...refusal });
    else this.#toApp({ type: "error", ...refusal });
  }

  /** @param {AppMessage} message */
  #toApp(message) {
    this.#port?.postMessage({ ...message, appInstanceId: this.app.appInstanceId });
  }
}
