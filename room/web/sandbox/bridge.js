// window.free4chat: what a Generated App sees of its Room. It runs beside the
// App's own code, so nothing here is a guard; the page and the Room check again.
{
  /** @typedef {Record<string, any>} Fields */
  const maxCalls = 4;
  const callTimeout = 10_000;
  const maxAttempts = 8;
  const ratePause = 2000;
  const [conflict, tooFast] = ["generated_app_state_conflict", "generated_app_state_rate_limited"];

  /** @type {MessagePort | undefined} */
  let port;
  let bundleRevision = 0;
  let ready = false;
  let prompted = false;
  let lastId = 0;
  /** @type {Fields} */
  let state = {};
  /** @type {Promise<unknown>} the last of the updates, which take turns */
  let updating = Promise.resolve();
  /** @type {Map<string, (result: Fields) => void>} */
  const writes = new Map();
  /** @type {Map<string, (result: Fields) => void>} */
  const calls = new Map();

  /** @param {() => unknown[]} [current] what a listener who comes after the handshake is told at once */
  const channel = (current) => {
    /** @type {Set<Function>} */
    const listeners = new Set();
    const tell = (/** @type {Function} */ listener, /** @type {unknown[]} */ args) => {
      try {
        listener(...args);
      } catch (error) {
        reportError(error);
      }
    };
    return {
      listeners,
      emit: (/** @type {unknown[]} */ ...args) => Array.from(listeners).forEach((listener) => tell(listener, args)),
      on(/** @type {Function} */ listener) {
        listeners.add(listener);
        if (ready && current) queueMicrotask(() => listeners.has(listener) && tell(listener, current()));
        return () => void listeners.delete(listener);
      },
    };
  };
  const changes = channel(() => [state, api.shared.revision]);
  const people = channel(() => [api.participants]);
  const refusals = channel();

  // The page takes a capability call only if the browser says that this frame was clicked.
  const send = (/** @type {Fields} */ message) => port?.postMessage({ ...message, appInstanceId: api.app.appInstanceId }, { includeUserActivation: true });

  /**
   * Returns a value as JSON would carry it, if that is an object.
   * @param {unknown} value
   * @returns {Fields | undefined}
   */
  const plain = (value) => {
    try {
      const copy = JSON.parse(JSON.stringify(value));
      return copy?.constructor === Object ? copy : undefined;
    } catch {
      return undefined;
    }
  };

  /**
   * @param {Fields} next
   * @param {string[]} handles the errors that need no word to the person
   * @returns {Promise<Fields>}
   */
  const write = (next, handles) =>
    new Promise((resolve) => {
      const requestId = `state-${++lastId}`;
      writes.set(requestId, resolve);
      send({ type: "sendGeneratedState", requestId, expectedRevision: api.shared.revision, state: next, handles });
    });

  /**
   * @param {(state: Fields) => Fields | undefined} change
   * @returns {Promise<Fields>}
   */
  const update = async (change) => {
    for (let attempt = 1; ; attempt++) {
      const draft = structuredClone(state);
      const next = plain(change(draft) ?? draft);
      if (!ready || !next) return { ok: false, error: ready ? "generated_app_state_invalid" : "unavailable" };
      const { ok, error, message } = await write(next, attempt < maxAttempts ? [conflict, tooFast] : []);
      if (ok) return { ok };
      if ((error !== conflict && error !== tooFast) || attempt === maxAttempts) return { ok, error, message };
      if (error === tooFast) await new Promise((resolve) => setTimeout(resolve, ratePause));
    }
  };

  /**
   * @param {Fields} request
   * @returns {Promise<Fields>}
   */
  const call = (request) =>
    new Promise((resolve) => {
      const fields = plain(request);
      const error = !ready ? "unavailable" : calls.size >= maxCalls ? "busy" : !fields ? "invalid_request" : "";
      if (error) {
        resolve({ ok: false, error });
        return;
      }
      const requestId = `cap-${++lastId}-${Math.random().toString(36).slice(2, 10)}`;
      const settle = (/** @type {Fields} */ result) => {
        clearTimeout(timer);
        calls.delete(requestId);
        // Apps are written against either name.
        resolve({ type: "runtime-capability-result", ...result, requestId, ...(result.ok ? { value: result.result } : {}) });
      };
      const timer = setTimeout(settle, callTimeout, { ok: false, error: "timeout" });
      calls.set(requestId, settle);
      send({ type: "capabilityRequest", bundleRevision, requestId, prompted, ...fields });
      prompted = false;
    });

  const api = {
    app: { appInstanceId: "" },
    /** @type {Fields | null} */
    self: null,
    /** @type {Fields[]} */
    participants: [],
    readOnly: false,
    shared: {
      revision: 0,
      get: () => state,
      set(/** @type {unknown} */ value) {
        const next = plain(value);
        if (!ready || !next) return false;
        void write(next, refusals.listeners.size > 0 ? [conflict] : []).then(({ ok, error, message }) => ok || refusals.emit({ error, message, state: next }));
        return true;
      },
      update(/** @type {(state: Fields) => Fields | undefined} */ change) {
        const done = updating.then(() => update(change));
        updating = done.catch(() => {});
        return done;
      },
    },
    events: { onSharedChange: changes.on, onParticipants: people.on, onSharedError: refusals.on },
    capabilities: {
      observe: (/** @type {string} */ capabilityId) => call({ capabilityId, operation: "observe" }),
      invoke: (/** @type {string} */ capabilityId, /** @type {string} */ action, args = {}) => call({ capabilityId, operation: "invoke", action, args }),
    },
  };

  /** @param {MessageEvent<Fields>} event */
  const receive = ({ data }) => {
    switch (data.type) {
      case "ready":
        Object.assign(api, { self: data.self, participants: data.participants, readOnly: data.readOnly });
        [state, api.shared.revision, ready] = [data.shared.state, data.shared.revision, true];
        people.emit(api.participants);
        changes.emit(state, api.shared.revision);
        break;
      case "participant_join":
      case "participant_leave":
        api.participants = api.participants.filter((p) => p.participantId !== data.participant.participantId);
        if (data.type === "participant_join") api.participants.push(data.participant);
        people.emit(api.participants);
        break;
      case "read_only":
        api.readOnly = data.readOnly;
        changes.emit(state, api.shared.revision);
        break;
      case "shared_state":
        [state, api.shared.revision] = [data.state, data.revision];
        changes.emit(state, data.revision, data.sourceParticipantId);
        break;
      case "state_result":
        writes.get(data.requestId)?.(data);
        writes.delete(data.requestId);
        break;
      case "capability_result":
        calls.get(data.requestId)?.(data.result);
    }
  };

  addEventListener("message", ({ source, data, ports }) => {
    if (source !== parent || data?.type !== "room-app-bootstrap" || !ports[0]) return;
    [port, bundleRevision, api.app.appInstanceId] = [ports[0], data.bundleRevision, data.appInstanceId];
    port.addEventListener("message", receive);
    port.start();
    send({ type: "ready", handshakeToken: data.handshakeToken });
  });

  // Each thing that a person does allows one capability call, from its handlers.
  const allowOne = (/** @type {Event} */ { isTrusted }) => {
    if (!isTrusted) return;
    prompted = true;
    setTimeout(() => (prompted = false));
  };
  for (const type of ["click", "input", "change", "keydown", "keyup", "pointerdown", "pointerup"]) addEventListener(type, allowOne, true);

  Object.assign(window, { free4chat: api });
}
