// The shared checklist, a Room App. The list is the App's shared state, so it
// outlives every page. A click and an Agent's request are the same operation. It
// shows at once, and stays pending until the Room has it: through a conflict, a
// rate limit, a lost link and a reload. Applying one twice does no harm.
{
  /** @typedef {{id: number, text: string, done: boolean, key?: string}} Item key names the operation that added it */
  /** @typedef {{items: Item[], lastId: number}} List */
  /** @typedef {Record<string, any>} Fields */
  /** @typedef {{operation: Fields, key: string, requestId?: string}} Step requestId is that of an Agent's request */
  const maxItems = 100;
  const maxText = 200;
  /**
   * The errors that pass, each with how long to wait before writing again.
   * @type {Record<string, number>}
   */
  const pauses = { generated_app_state_conflict: 0, generated_app_state_rate_limited: 1000, rate_limited: 1000, delivery_unavailable: 1000 };
  const full = "generated_app_state_invalid";
  const manual = {
    app: "A checklist shared by everyone in the Room. Every request but describe answers with {items: [{id, text, done}]}.",
    requests: [
      { type: "describe" },
      { type: "observe" },
      { type: "add", items: ["one text for each new item"] },
      { type: "check", ids: [1] },
      { type: "uncheck", ids: [1] },
      { type: "remove", ids: [1] },
    ],
    limits: { maxItems, maxText },
  };

  /** @type {(message: Fields) => void} */
  let send;
  /** @type {List} */
  let list = { items: [], lastId: 0 };
  let revision = 0;
  let readOnly = true;
  /** @type {((result: Fields) => void) | undefined} takes the result of the one write that is under way */
  let written;
  /** @type {Step[]} oldest first */
  let pending = [];
  let saving = false;

  const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const field = /** @type {HTMLInputElement} */ (byId("text"));
  /** @type {Map<number | string, HTMLElement>} */
  const rows = new Map();

  /**
   * Anyone who may write can store anything, so take only what is a list.
   * @param {Fields} shared
   */
  const adopt = ({ revision: at, state }) => {
    /** @type {Item[]} */
    const stored = Array.isArray(state.items) ? state.items : [];
    const items = stored.filter((i) => Number.isInteger(i?.id) && typeof i.text === "string");
    list = { items, lastId: Math.max(Number(state.lastId) || 0, ...items.map((i) => i.id)) };
    revision = at;
  };

  /**
   * Returns the list after an operation, or throws why there is none.
   * @param {List} before
   * @param {Step} step
   * @returns {List}
   */
  const apply = ({ items, lastId }, { operation: { type, items: texts, ids }, key }) => {
    if (type === "add") {
      if (items.some((i) => i.key === key)) return { items, lastId };
      const fits = (/** @type {unknown} */ text) => typeof text === "string" && text.trim() !== "" && text.length <= maxText;
      if (!Array.isArray(texts) || !texts.every(fits)) throw new Error(`items must be a list of texts of 1 to ${maxText} characters.`);
      if (items.length + texts.length > maxItems) throw new Error(`The list holds at most ${maxItems} items. Remove some first.`);
      return { items: [...items, ...texts.map((text, i) => ({ id: lastId + i + 1, text: text.trim(), done: false, key }))], lastId: lastId + texts.length };
    }
    if (!["check", "uncheck", "remove"].includes(type)) throw new Error('Unknown request. Send {"type":"describe"} for the list of them.');
    if (!Array.isArray(ids)) throw new Error("ids must be a list of item ids.");
    if (type === "remove") return { items: items.filter((i) => !ids.includes(i.id)), lastId };
    return { items: items.map((i) => (ids.includes(i.id) ? { ...i, done: type === "check" } : i)), lastId };
  };

  /** Returns the list as it will be once all that is pending is saved. */
  const expected = () =>
    pending.reduce((before, step) => {
      try {
        return apply(before, step);
      } catch {
        return before; // save reports it
      }
    }, list);

  const remember = () => send({ type: "setLocalRecovery", snapshot: JSON.stringify({ draft: field.value, pending: pending.filter((step) => !step.requestId) }) });

  /** @param {string} snapshot */
  const recall = (snapshot) => {
    try {
      ({ draft: field.value, pending } = { draft: "", pending: [], ...JSON.parse(snapshot) });
    } catch {
      // There is nothing to take up.
    }
  };

  /**
   * @param {string} requestId
   * @param {string} [error]
   */
  const reply = (requestId, error) => {
    const result = { items: list.items.map(({ id, text, done }) => ({ id, text, done })) };
    send({ type: "agentResponse", requestId, ...(error ? { ok: false, error } : { ok: true, result }) });
  };

  /**
   * Ends a step. A text that could not be added goes back to the person.
   * @param {Step} step
   * @param {string} [error]
   */
  const finish = (step, error) => {
    pending = pending.filter((other) => other !== step);
    if (step.requestId) return reply(step.requestId, error);
    const text = error && step.operation.items?.[0];
    if (text) field.value ||= text;
    if (error) byId("problem").append(text ? `“${text}” was not added. ` : "", error, " ");
  };

  /**
   * Writes some steps as one, and ends those that will never do better.
   * @param {Step[]} steps
   * @returns {Promise<string | undefined>} the Room's error
   */
  const write = async (steps) => {
    let state = list;
    const sound = steps.filter((step) => {
      try {
        return (state = apply(state, step));
      } catch (error) {
        return finish(step, error instanceof Error ? error.message : String(error));
      }
    });
    if (sound.length === 0) return undefined;
    /** @type {Fields} */
    const { error, message } = await new Promise((resolve) => {
      written = resolve;
      send({ type: "sendGeneratedState", expectedRevision: revision, state, handles: [...Object.keys(pauses), full] });
    });
    const final = error === full ? sound.length === 1 : !(error in pauses);
    if (final) for (const step of sound) finish(step, error === full ? "The list is full. Remove some items first." : message);
    return error;
  };

  const save = async () => {
    if (saving) return;
    saving = true;
    for (let singly = false; pending.length > 0; ) {
      const error = await write(singly ? pending.slice(0, 1) : pending);
      singly ||= error === full; // to keep those that fit
      remember();
      render();
      if (error && pauses[error]) await new Promise((resolve) => setTimeout(resolve, pauses[error]));
    }
    saving = false;
  };

  /**
   * @param {Fields} operation
   * @param {string} [requestId]
   */
  const act = (operation, requestId) => {
    if (!requestId) byId("problem").textContent = "";
    pending = [...pending, { operation, requestId, key: Math.random().toString(36).slice(2, 9) }];
    remember();
    render();
    void save();
  };

  /**
   * A person may click an item just as it goes, but an Agent should hear of a wrong id.
   * @param {Fields} request
   */
  const answer = ({ requestId, payload }) => {
    const missing = Array.isArray(payload.ids) ? payload.ids.filter((/** @type {unknown} */ id) => !list.items.some((i) => i.id === id)) : [];
    if (payload.type === "describe") send({ type: "agentResponse", requestId, ok: true, result: manual });
    else if (payload.type === "observe") reply(requestId);
    else if (missing.length > 0) reply(requestId, `The list has no item ${JSON.stringify(missing[0])}. It may have been removed.`);
    else act(payload, requestId);
  };

  /** @param {HTMLElement} row */
  const partsOf = (row) => /** @type {[HTMLInputElement, HTMLElement, HTMLElement]} */ (Array.from(row.querySelectorAll("input, span, button")));

  /** @param {number | string} id that of a saved item, or else a name for one that has none yet */
  const addRow = (id) => {
    const row = /** @type {HTMLElement} */ (/** @type {HTMLTemplateElement} */ (byId("item")).content.firstElementChild?.cloneNode(true));
    const [box, , remove] = partsOf(row);
    box.addEventListener("change", () => act({ type: box.checked ? "check" : "uncheck", ids: [id] }));
    remove.addEventListener("click", ({ detail }) => detail < 2 && act({ type: "remove", ids: [id] })); // the next row moves under a double click
    row.toggleAttribute("data-unsaved", typeof id === "string");
    byId("items").append(row);
    rows.set(id, row);
    return row;
  };

  const doneIds = () => expected().items.flatMap((i) => (i.done ? [i.id] : []));

  // Rows are kept, so that another person's change does not take the focus away.
  const render = () => {
    const items = new Map(expected().items.map((i) => [i.id > list.lastId ? `new ${i.id}` : i.id, i]));
    for (const [id, row] of rows) {
      if (!items.has(id) && rows.delete(id)) row.remove();
    }
    for (const [id, item] of items) {
      const [box, text, remove] = partsOf(rows.get(id) ?? addRow(id));
      const fixed = readOnly || id !== item.id;
      [box.checked, box.disabled, text.textContent] = [item.done, fixed, item.text];
      [remove.hidden, remove.ariaLabel] = [fixed, `Remove ${item.text}`];
    }
    const done = doneIds().length;
    byId("progress").textContent = items.size > 0 ? `${done} of ${items.size} done` : "Nothing here yet. People and Agents share this list.";
    byId("saving").hidden = pending.length === 0;
    byId("clear").hidden = readOnly || done === 0;
    byId("adder").hidden = readOnly;
  };

  const add = () => {
    const text = field.value;
    if (!text.trim()) return;
    field.value = "";
    act({ type: "add", items: [text] });
  };

  /** @param {MessageEvent<Fields>} event */
  const receive = ({ data }) => {
    switch (data.type) {
      case "ready":
        adopt(data.shared);
        readOnly = data.readOnly;
        recall(data.localRecovery);
        render();
        return void save();
      case "read_only":
        readOnly = data.readOnly;
        return render();
      case "shared_state":
        adopt(data);
        return render();
      case "state_result":
        return written?.(data);
      case "agent_request":
        return answer(data);
    }
  };

  addEventListener("message", ({ source, data, ports: [port] }) => {
    if (source !== parent || data?.type !== "room-app-bootstrap" || !port) return;
    send = (message) => port.postMessage({ ...message, appInstanceId: data.appInstanceId });
    port.addEventListener("message", receive);
    port.start();
    send({ type: "ready", handshakeToken: data.handshakeToken });
  });
  field.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && event.keyCode !== 229 && add());
  field.addEventListener("input", remember);
  byId("add").addEventListener("click", add);
  byId("clear").addEventListener("click", () => act({ type: "remove", ids: doneIds() }));
}
