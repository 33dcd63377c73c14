// Makes one Generated App's calls to local capabilities. The App chooses the
// capability, the action and its arguments; all else is filled in here. The
// click gate inside the App's frame is the App's to tamper with, so it counts
// for nothing.

import { randomId } from "../api.js";
import { state } from "../state.js";
import { allowed, ask } from "./consent.js";
import { follow, laneTo } from "./lanes.js";

/** @typedef {import("./outputs").AppMessage} AppMessage */
/** @typedef {import("./capabilities").Outcome} Outcome */

const maxPending = 4;
const maxMessageBytes = 16 << 10;
const answerWithin = 12_000;
/** The App gives up after 10 s, and must not be acted for once it has. */
const startWithin = 8000;
/** How long a call waits for a lane that is still opening, where there is no relay. */
const laneWithin = 3000;
/** How long a click on this page keeps it active, with a margin. */
const activationLasts = 6000;

/** Whether the browser vouches for a click in the very frame that sent a message. */
const attests = "userActivation" in MessageEvent.prototype;

/**
 * @param {string} error
 * @returns {Outcome}
 */
const refusal = (error) => ({ ok: false, error });

export class Caller {
  /** @type {import("./capabilities").Access | undefined} */
  access;
  /** @type {Map<string, (outcome: Outcome) => void>} by request id */
  #pending = new Map();
  #calls = 0;
  #askAfter = 0;

  /**
   * @param {import("./outputs").App} app
   * @param {object} host
   * @param {(message: AppMessage) => boolean} host.toRoom reports whether it was sent
   * @param {(text: string) => void} host.tell shows a notice beside the App
   */
  constructor(app, host) {
    this.app = app;
    this.host = host;
  }

  /** @param {import("./capabilities").Access} [access] none ends the calls under way */
  setAccess(access) {
    const first = !this.access;
    this.access = access;
    follow(this, first);
    if (!access) for (const settle of this.#pending.values()) settle(refusal("unavailable"));
  }

  /** @param {AppMessage} message the Room's answer to a relayed call */
  relayed({ requestId, error, payload }) {
    if (error) this.#pending.get(requestId)?.(refusal(error));
    else this.hear(payload);
  }

  /** @param {any} message from the Agent */
  hear(message) {
    const { type, appInstanceId, requestId, ok, result = {}, error } = message?.payload ?? {};
    if (type !== "runtime-capability-result" || appInstanceId !== this.app.appInstanceId) return;
    this.#pending.get(requestId)?.(ok === true ? { ok, result } : refusal(typeof error === "string" ? error : "controller_error"));
  }

  /**
   * Answers an App's request. Call it from the handler of the event.
   * @param {MessageEvent<AppMessage>} event
   * @param {HTMLIFrameElement | undefined} frame
   * @returns {Promise<Outcome>}
   */
  async call({ data: request, userActivation }, frame) {
    const clicked = attests ? userActivation?.isActive : navigator.userActivation?.isActive && document.activeElement === frame;
    if (!clicked) return refusal("unauthorized");
    if (state.facts.you.role === "viewer") {
      this.host.tell("A viewer can only watch. Ask the Room’s owner for another role.");
      return refusal("unauthorized");
    }
    if (this.#calls >= maxPending) return refusal("busy");
    this.#calls++;
    try {
      return await this.#permit(request);
    } finally {
      this.#calls--;
    }
  }

  /** @param {AppMessage} request */
  async #permit({ capabilityId, operation, action, args, bundleRevision }) {
    const began = Date.now();
    const capability = this.access?.capabilities.find((offered) => offered.capabilityId === capabilityId);
    if (!this.access || !capability) {
      this.host.tell("The Agent’s machine does not offer that capability at present.");
      return refusal("unavailable");
    }
    this.host.tell("");
    if (bundleRevision !== this.app.bundleRevision) return refusal("unauthorized");
    if (operation === "observe") return this.#send({ capabilityId, operation });
    if (operation !== "invoke" || typeof action !== "string") return refusal("invalid_request");
    if (!allowed(this.app, capability)) {
      if (began < this.#askAfter) return refusal("unauthorized");
      if (!(await ask(this.app, this.access.agent.name, capability))) {
        // Or the click that said no would let the App ask again, for ever.
        if (!attests) this.#askAfter = Date.now() + activationLasts;
        return refusal("unauthorized");
      }
      if (Date.now() - began > startWithin) {
        this.host.tell("Allowed. That click was too long ago, so nothing was done: click again.");
        return refusal("timeout");
      }
    }
    return this.#send({ capabilityId, operation, action, args });
  }

  /**
   * @param {AppMessage} fields
   * @returns {Promise<Outcome>}
   */
  async #send(fields) {
    follow(this, true);
    await this.#awaitLane(Date.now() + laneWithin);
    if (!this.access) return refusal("unavailable");
    const { agent, taskRequestId, relay } = this.access;
    const { appInstanceId, bundleRevision } = this.app;
    const requestId = randomId();
    const payload = { ...fields, type: "runtime-capability-request", requestId, appInstanceId, bundleRevision, taskRequestId, agentParticipantId: agent.participantId };
    const message = { protocolVersion: 1, appInstanceId, lane: "reliable", payload };
    const text = encode(message);
    if (!text) return refusal("invalid_request");

    // A call goes one way only: one that was lost may still have been made.
    const lane = laneTo(agent.participantId);
    if (lane) {
      lane.send(text);
    } else if (!relay || !this.host.toRoom({ type: "relayCall", requestId, payload: message })) {
      this.host.tell("There is no connection to the Agent’s machine.");
      return refusal("unavailable");
    }
    return new Promise((resolve) => {
      const settle = (/** @type {Outcome} */ outcome) => {
        clearTimeout(timer);
        this.#pending.delete(requestId);
        resolve(outcome);
      };
      const timer = setTimeout(settle, answerWithin, refusal("timeout"));
      this.#pending.set(requestId, settle);
    });
  }

  /**
   * @param {number} deadline
   * @returns {Promise<void>}
   */
  async #awaitLane(deadline) {
    const { access } = this;
    if (!access?.media || access.relay || laneTo(access.agent.participantId) || Date.now() > deadline) return;
    await new Promise((resolve) => setTimeout(resolve, 50));
    await this.#awaitLane(deadline);
  }
}

/**
 * Returns a message as text, or "" if it is not JSON or is too long.
 * @param {object} message
 */
function encode(message) {
  try {
    const text = JSON.stringify(message);
    return new TextEncoder().encode(text).length > maxMessageBytes ? "" : text;
  } catch {
    return "";
  }
}
