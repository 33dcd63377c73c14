// This tab's part in the call: what the person wants to send, and a connection
// that is opened again for as long as they stay.

import { Refusal } from "../api.js";
import { action, all, byId, find, setText } from "../dom.js";
import { state } from "../state.js";
import { toast } from "../toast.js";
import { canShare, openMicrophone, openScreen } from "./devices.js";
import { Line } from "./line.js";
import { chime, meter } from "./meter.js";
import { Peer, Unreachable } from "./peer.js";
import { allowSound } from "./play.js";

const longestWait = 10_000;

/** @type {Call | undefined} */
let call;

export function join() {
  if (call) return;
  call = new Call();
  call.update();
  if (maySend()) void call.toggleMute();
}

/** Brings the call in step with the Room. */
export const update = () => call?.update();

export function leave() {
  call?.end();
  call = undefined;
  delete document.body.dataset.call;
  setText(byId("call-status"), "");
  byId("call-sound").hidden = true;
}

action("call-leave", leave);
action("call-mute", () => call?.toggleMute());
action("call-share", () => call?.toggleScreen());
action("call-sound", allowSound);

const maySend = () => state.facts.you.role !== "viewer";

class Call {
  /** @type {Map<string, {track: MediaStreamTrack, stop: () => void}>} by kind */
  #devices = new Map();
  /** @type {Set<string>} the kinds that the browser is asking about */
  #asking = new Set();
  #deviceProblem = "";

  /** @type {Line | undefined} */
  #line;
  /** The session that this tab last had, until it tries for another. */
  #lastSession = "";
  #lineProblem = "";
  #failures = 0;
  #retry = 0;

  /** @type {string[]} the Agents that were last shown to be listening */
  #listeners = [];

  #ended = false;
  #working = false;
  #stale = false;

  end() {
    this.#ended = true;
    clearTimeout(this.#retry);
    this.#line?.close();
    for (const device of this.#devices.values()) device.stop();
  }

  async toggleMute() {
    const microphone = this.#devices.get("audio")?.track;
    if (microphone) microphone.enabled = !microphone.enabled;
    else this.#deviceProblem = await this.#acquire("audio", openMicrophone);
    this.update();
  }

  async toggleScreen() {
    const sharing = this.#devices.get("video");
    sharing?.stop();
    const problem = sharing ? "" : await this.#acquire("video", openScreen);
    if (problem) toast(problem);
    this.update();
  }

  /**
   * @param {string} kind
   * @param {() => Promise<MediaStreamTrack | string>} open
   * @returns {Promise<string>} what went wrong, if anything
   */
  async #acquire(kind, open) {
    if (this.#asking.has(kind)) return "";
    this.#asking.add(kind);
    const track = await open();
    this.#asking.delete(kind);
    if (typeof track === "string") return track;
    const stopMeter = kind === "audio" ? meter(state.facts.you, track) : undefined;
    const stop = () => {
      track.stop();
      stopMeter?.();
      this.#devices.delete(kind);
    };
    this.#devices.set(kind, { track, stop });
    track.addEventListener("ended", () => {
      stop();
      if (kind === "audio") this.#deviceProblem = "The microphone has stopped. Check it, then press Unmute.";
      this.update();
    });
    if (this.#ended) stop(); // they left while the browser was asking
    return "";
  }

  update() {
    if (this.#ended) return;
    if (!maySend()) for (const device of this.#devices.values()) device.stop();
    if (this.#line?.dropped()) this.#lose();
    // Without this, two tabs would take the call from each other for ever.
    const own = state.facts.callers.find((caller) => caller.id === state.facts.you.id);
    if (!this.#line && this.#lastSession && own && own.sessionId !== this.#lastSession) {
      leave();
      toast("You have joined the call in another tab, so this one has left it.");
      return;
    }
    this.#show();
    this.#warn();
    this.#stale = true;
    if (!this.#working) void this.#work();
  }

  get #muted() {
    return !this.#devices.get("audio")?.track.enabled;
  }

  async #work() {
    this.#working = true;
    while (this.#stale && !this.#ended && !this.#retry && state.online) {
      this.#stale = false;
      try {
        const line = this.#line ?? (await this.#connect());
        await line?.send(Array.from(this.#devices.values(), (device) => device.track), this.#muted);
        await line?.receive();
        this.#failures = 0;
      } catch (error) {
        this.#lose(error);
      }
    }
    this.#working = false;
  }

  async #connect() {
    this.#lastSession = "";
    const line = new Line(await Peer.open({ lost: () => this.#lose() }));
    if (this.#ended) return void line.close();
    [this.#line, this.#lastSession, this.#lineProblem] = [line, line.sessionId, ""];
    this.update();
    return line;
  }

  /** @param {unknown} [error] */
  #lose(error) {
    if (this.#ended || this.#retry) return;
    this.#line?.close();
    this.#line = undefined;
    this.#lineProblem = "The call was cut off. Reconnecting…";
    if (error instanceof Refusal && error.code !== "unauthorized") this.#lineProblem = `${error.message} Trying again…`;
    if (error instanceof Unreachable) this.#lineProblem = "The call cannot reach the server's media port. A firewall, proxy or tunnel may be in the way; the server's operator can open the port or add --public-ip. Trying again…";
    this.#retry = setTimeout(() => {
      this.#retry = 0;
      this.update();
    }, Math.min(longestWait, 1000 * 2 ** this.#failures++) * (0.5 + Math.random() / 2));
    this.#show();
  }

  /** Someone who talks may be looking at another window, or a full screen. */
  #warn() {
    const listeners = all(".listening [data-listener]").map((name) => name.dataset.listener ?? "");
    if (listeners.some((id) => !this.#listeners.includes(id))) {
      chime();
      if (document.fullscreenElement) void document.exitFullscreen();
    }
    this.#listeners = listeners;
  }

  #show() {
    const sharing = this.#devices.has("video");
    document.body.dataset.call = this.#line ? "connected" : "connecting";
    setText(byId("call-status"), this.#line ? this.#deviceProblem : this.#lineProblem || "Connecting…");
    showToggle("call-mute", maySend(), this.#muted, this.#muted ? "Unmute" : "Mute");
    showToggle("call-share", maySend() && canShare(), sharing, sharing ? "Stop sharing" : "Share screen");
  }
}

/**
 * @param {string} id
 * @param {boolean} offered
 * @param {boolean} on
 * @param {string} label
 */
function showToggle(id, offered, on, label) {
  const button = Object.assign(byId(id), { hidden: !offered, title: label });
  button.toggleAttribute("data-on", on);
  setText(find("span", HTMLElement, button), label);
}
