// The socket that keeps the page current. It reconnects by itself, and takes
// silence for a lost link, because a browser can take minutes to notice one.

import { apiPath } from "./state.js";

const quietBeforeProbe = 5000;
const answerWithin = 10_000;
const longestWait = 5000;

export class Link {
  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #failures = 0;
  #lastId = 0;

  /**
   * @param {object} page
   * @param {() => void} page.opened must ask for a place
   * @param {(update: import("./types").Update) => void} page.updated
   * @param {() => void} page.lost
   */
  constructor(page) {
    this.page = page;
    addEventListener("online", () => this.#wake());
    addEventListener("offline", () => this.#wake());
    document.addEventListener("visibilitychange", () => document.hidden || this.#wake());
  }

  connect() {
    this.close();
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}${apiPath}/live`);
    this.#socket = socket;
    this.#after(answerWithin, () => this.#retry());
    socket.addEventListener("open", () => socket === this.#socket && this.page.opened());
    socket.addEventListener("close", () => socket === this.#socket && this.#retry());
    socket.addEventListener("message", (message) => {
      if (socket !== this.#socket) return;
      const update = JSON.parse(message.data);
      if (!update.gate) this.#failures = 0;
      this.#after(quietBeforeProbe, () => this.#probe());
      this.page.updated(update);
    });
  }

  /** Closes the socket until the next connect. */
  close() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#socket?.close();
    this.#socket = undefined;
  }

  /**
   * Sends a request if the socket is open, and returns its id in any case.
   * @param {{place?: import("./types").Place, earlier?: boolean}} request
   */
  ask(request) {
    this.#lastId++;
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ id: this.#lastId, ...request }));
    return this.#lastId;
  }

  #probe() {
    this.ask({});
    this.#after(answerWithin, () => this.#retry());
  }

  #retry() {
    this.close();
    this.page.lost();
    const wait = Math.min(longestWait, 250 * 2 ** this.#failures++);
    this.#after(wait * (0.5 + Math.random() / 2), () => this.connect());
  }

  /** After a sleep or a change of network, the page is stale until the server is heard again. */
  #wake() {
    if (!this.#timer) return;
    if (this.#socket?.readyState !== WebSocket.OPEN) {
      this.connect();
      return;
    }
    this.page.lost();
    this.ask({});
    this.#after(answerWithin / 4, () => this.connect());
  }

  /**
   * @param {number} delay
   * @param {() => void} step replaces the step that was due
   */
  #after(delay, step) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(step, delay);
  }
}
