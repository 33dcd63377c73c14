// Messages on their way. Each is stored before it is sent and kept until the
// server answers for it; its client key makes sending it again harmless.

import { Refusal, randomId, sendFrame } from "./api.js";
import { byId, make } from "./dom.js";
import { upload } from "./files.js";
import { drafts, placeKey, state } from "./state.js";
import { toast } from "./toast.js";

/** @typedef {{frame: import("./types").Frame, text: string, place: string, files?: import("./files.js").Staged[]}} Letter */

const limit = 50;
const retryAfter = 2000;

const letters = () => drafts.get("outbox", /** @type {Letter[]} */ ([]));
const forget = (/** @type {Letter} */ letter) => drafts.set("outbox", letters().filter((l) => l.frame.clientKey !== letter.frame.clientKey));

export class Outbox {
  #sending = false;

  /**
   * @param {object} owner
   * @param {(letter: Letter, result: import("./types").FrameResult) => void} owner.delivered
   * @param {(letter: Letter) => void} owner.returned gets a letter that was refused
   */
  constructor(owner) {
    this.owner = owner;
  }

  /**
   * @param {import("./types").Frame} frame
   * @param {string} text as it was typed
   * @param {string} place where it was typed
   * @param {Letter["files"]} [files]
   * @returns {boolean} false if the outbox is full
   */
  add(frame, text, place, files) {
    if (letters().length >= limit) {
      toast(`${limit} messages are already waiting for the connection.`, "problem");
      return false;
    }
    drafts.set("outbox", [...letters(), { frame: { ...frame, clientKey: randomId() }, text, place, files }]);
    this.flush();
    return true;
  }

  /** Whether something typed at this place is still on its way. */
  holds = () => letters().some((letter) => letter.place === placeKey());

  /** Sends the oldest letter, and the next when that is done. */
  flush() {
    this.#show();
    const [letter] = letters();
    if (!letter || this.#sending || !state.online) return;
    this.#sending = true;
    const next = () => {
      this.#sending = false;
      this.flush();
    };
    void this.#send(letter).then((settled) => (settled ? next() : setTimeout(next, retryAfter)));
  }

  /** @param {Letter} letter */
  async #send(letter) {
    try {
      const { frame, text, files = [] } = letter;
      const ids = await upload(files, frame, !text);
      const result = text ? await sendFrame(frame.requestId ? { ...frame, attachmentIds: ids } : frame) : {};
      forget(letter);
      if (result.message) toast(result.message);
      this.owner.delivered(letter, result);
    } catch (error) {
      if (!(error instanceof Refusal) || error.code.endsWith("rate_limited") || error.code === "server_closing") return false;
      forget(letter);
      toast(`Not sent. ${error.message}`, "problem");
      this.owner.returned(letter);
    }
    return true;
  }

  #show() {
    const here = letters().filter((letter) => letter.place === placeKey());
    const status = state.online ? "Sending…" : "Will be sent when the connection is back";
    const holder = byId("outbox");
    if (here.length === 0 && !holder.firstChild) return;
    holder.replaceChildren(...here.map(({ text, files = [] }) => {
      const content = [...files.map((file) => file.name), text].join("\n").trim();
      return make("div", { className: "unsent" }, make("p", { className: "verbatim" }, content), make("small", {}, status));
    }));
  }
}
