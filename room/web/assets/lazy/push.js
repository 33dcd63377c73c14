// This browser's Web Push subscription to one Room.

import { post } from "../api.js";
import { workerURL } from "../dom.js";
import { apiPath } from "../state.js";

export class Push {
  #registration;
  #key;

  /**
   * @param {ServiceWorkerRegistration} registration
   * @param {Uint8Array<ArrayBuffer>} key the server's, for this seat
   */
  constructor(registration, key) {
    this.#registration = registration;
    this.#key = key;
  }

  /** Does all that can be done before a tap, since Safari subscribes only within one. */
  static async prepare() {
    const [registration, { key }] = await Promise.all([
      navigator.serviceWorker.register(workerURL, { scope: `${apiPath}/push` }), // a scope for each Room, and so a subscription
      fetch(`${apiPath}/push/key`).then((response) => response.json()),
    ]);
    await activation(registration);
    const push = new Push(registration, Uint8Array.from(atob(key.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0)));
    const earlier = await registration.pushManager.getSubscription();
    const signedBy = new Uint8Array(earlier?.options.applicationServerKey ?? []);
    if (signedBy.join() !== push.#key.join()) await earlier?.unsubscribe(); // that of an earlier seat
    return push;
  }

  /** Subscribes, or tells the server again of the subscription that there is. */
  async subscribe() {
    const subscription = await this.#registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: this.#key });
    await post(`${apiPath}/push`, subscription, "PUT");
  }

  async unsubscribe() {
    await post(`${apiPath}/push`, {}, "PUT");
    await (await this.#registration.pushManager.getSubscription())?.unsubscribe();
  }

  shown = () => this.#registration.getNotifications();
}

/**
 * @param {ServiceWorkerRegistration} registration
 * @returns {Promise<void>}
 */
function activation(registration) {
  return new Promise((resolve, reject) => {
    const worker = registration.installing ?? registration.waiting;
    const look = () => {
      if (registration.active) resolve();
      else if (!worker || worker.state === "redundant") reject(new Error("The service worker did not start."));
    };
    worker?.addEventListener("statechange", look);
    look();
  });
}
