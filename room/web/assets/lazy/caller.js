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
 * What a person is told of each error, unless its source says more.
 * @type {Record<string, string>}
 */
const reasons = {
  unauthorized: "The Agent’s machine refused that. An approver may first have to allow this App, on a card in its Task.",
  invalid_request: "The App’s call was not valid, so nothing was done.",
  busy: "Too many calls are under way, so nothing was done. Try again shortly.",
  unavailable: "The Agent’s machine, or its Adapter, cannot be reached.",
  timeout: "No answer came in time. The action may have happened.",
  controller_error: "The Adapter’s answer could not be passed on. The action may have happened.",
};

/**
 * @param {string} error
 * @param {unknown} [message]
 * @returns {Outcome}
 */
const refusal = (error, message) => ({ ok: false, error, message: typeof message === "string" ? message : (reasons[error] ?? "") });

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
  relayed({ requestId, error, message, payload }) {
    if (error) this.#pending.get(requestId)?.(refusal(error, message));
    else this.hear(payload);
  }

  /** @param {any} message from the Agent */
  hear(message) {
    const { type, appInstanceId, requestId, ok, result = {}, error, message: reason } = message?.payload ?? {};
    if (type !== "runtime-capability-result" || appInstanceId !== this.app.appInstanceId) return;
    this.#pending.get(requestId)?.(ok === true ? { ok, result } : refusal(typeof error === "string" ? error : "controller_error", reason));
  }

  /**
   * Answers an App's request, and tells the person of a refusal, since the App
   * may not. Call it from the handler of the event.
   * @param {MessageEvent<AppMessage>} event
   * @param {HTMLIFrameElement | undefined} frame
   * @returns {Promise<Outcome>}
   */
  async call(event, frame) {
    const outcome = await this.#admit(event, frame);
    this.host.tell(outcome.ok ? "" : outcome.message);
    return outcome;
  }

  /**
   * @param {MessageEvent<AppMessage>} event
   * @param {HTMLIFrameElement | undefined} frame
   * @returns {Promise<Outcome>}
   */
  async #admit({ data: request, userActivation }, frame) {
    const used = attests ? userActivation?.isActive : navigator.userActivation?.isActive && document.activeElement === frame;
    if (!used || request.prompted === false) return refusal("unauthorized", "An App may make one call for each click, choice or key press, from its handler. This call had none.");
    if (state.facts.you.role === "viewer") return refusal("unauthorized", "A viewer can only watch. Ask the Room’s owner for another role.");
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
      return refusal("unavailable", "The Agent’s machine does not offer that capability at present.");
    }
    if (bundleRevision !== this.app.bundleRevision) return refusal("unauthorized", "That call came from another revision of the App.");
    if (operation === "observe") return this.#send({ capabilityId, operation });
    if (operation !== "invoke" || typeof action !== "string") return refusal("invalid_request");
    if (!allowed(this.app, capability)) {
      const declined = refusal("unauthorized", "You have not let this App act for you, so nothing was done.");
      if (began < this.#askAfter) return declined;
      if (!(await ask(this.app, this.access.agent.name, capability))) {
        // Or the click that said no would let the App ask again, for ever.
        if (!attests) this.#askAfter = Date.now() + activationLasts;
        return declined;
      }
      if (Date.now() - began > startWithin) return refusal("timeout", "Allowed. That click was too long ago, so nothing was done: click again.");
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
      return refusal("unavailable", "There is no connection to the Agent’s machine.");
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
