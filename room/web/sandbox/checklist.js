// The shared checklist, a Room App. The list is the App's shared state, so it
// outlives every page. A click and an Agent's request are the same operation,
// applied to the newest list and applied again if someone else wrote first.
{
  /** @typedef {{id: number, text: string, done: boolean}} Item */
  /** @typedef {{items: Item[], lastId: number}} List */
  /** @typedef {Record<string, any>} Fields */
  const maxItems = 100;
  const maxText = 200;
  const maxAttempts = 8;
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
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();

  const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const field = /** @type {HTMLInputElement} */ (byId("text"));
  /** @type {Map<number, HTMLElement>} */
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
   * @param {Fields} operation
   * @returns {List}
   */
  const apply = ({ items, lastId }, { type, items: texts, ids }) => {
    if (type === "add") {
      const fits = (/** @type {unknown} */ text) => typeof text === "string" && text.trim() !== "" && text.length <= maxText;
      if (!Array.isArray(texts) || !texts.every(fits)) throw new Error(`items must be a list of texts of 1 to ${maxText} characters.`);
      if (items.length + texts.length > maxItems) throw new Error(`The list holds at most ${maxItems} items. Remove some first.`);
      return { items: [...items, ...texts.map((text, i) => ({ id: lastId + i + 1, text: text.trim(), done: false }))], lastId: lastId + texts.length };
    }
    if (!["check", "uncheck", "remove"].includes(type)) throw new Error('Unknown request. Send {"type":"describe"} for the list of them.');
    if (!Array.isArray(ids)) throw new Error("ids must be a list of item ids.");
    if (type === "remove") return { items: items.filter((i) => !ids.includes(i.id)), lastId };
    const missing = ids.filter((id) => !items.some((i) => i.id === id));
    if (missing.length > 0) throw new Error(`The list has no item ${JSON.stringify(missing[0])}. It may have been removed.`);
    return { items: items.map((i) => (ids.includes(i.id) ? { ...i, done: type === "check" } : i)), lastId };
  };

  /** @param {Fields} operation */
  const save = async (operation) => {
    for (let attempt = 1; ; attempt++) {
      const state = apply(list, operation);
      /** @type {Fields} */
      const result = await new Promise((resolve) => {
        written = resolve;
        send({ type: "sendGeneratedState", expectedRevision: revision, state, retries: true });
      });
      if (result.ok) return;
      if (result.error === "generated_app_state_invalid") throw new Error("The list is full. Remove some items first.");
      if (result.error !== "generated_app_state_conflict" || attempt === maxAttempts) throw new Error(result.message);
    }
  };

  /** @param {Fields} operation */
  const perform = (operation) => {
    const done = queue.then(() => save(operation));
    queue = done.catch(() => {});
    return done;
  };

  const reason = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));

  /**
   * @param {Fields} operation
   * @returns {Promise<boolean>} whether it worked
   */
  const act = async (operation) => {
    const problem = await perform(operation).then(() => "", reason);
    byId("problem").textContent = problem;
    render();
    return !problem;
  };

  /** @param {Fields} request */
  const answer = async ({ requestId, payload }) => {
    try {
      if (payload.type !== "describe" && payload.type !== "observe") await perform(payload);
      send({ type: "agentResponse", requestId, ok: true, result: payload.type === "describe" ? manual : { items: list.items } });
    } catch (error) {
      send({ type: "agentResponse", requestId, ok: false, error: reason(error) });
    }
  };

  /** @param {HTMLElement} row */
  const partsOf = (row) => /** @type {[HTMLInputElement, HTMLElement, HTMLElement]} */ (Array.from(row.querySelectorAll("input, span, button")));

  /** @param {number} id */
  const addRow = (id) => {
    const row = /** @type {HTMLElement} */ (/** @type {HTMLTemplateElement} */ (byId("item")).content.firstElementChild?.cloneNode(true));
    const [box, , remove] = partsOf(row);
    box.addEventListener("change", () => act({ type: box.checked ? "check" : "uncheck", ids: [id] }));
    remove.addEventListener("click", ({ detail }) => detail < 2 && act({ type: "remove", ids: [id] })); // the next row moves under a double click
    byId("items").append(row);
    rows.set(id, row);
    return row;
  };

  const doneIds = () => list.items.filter((i) => i.done).map((i) => i.id);

  // Rows are kept, so that another person's change does not take the focus away.
  const render = () => {
    for (const [id, row] of rows) {
      if (!list.items.some((i) => i.id === id) && rows.delete(id)) row.remove();
    }
    for (const item of list.items) {
      const [box, text, remove] = partsOf(rows.get(item.id) ?? addRow(item.id));
      [box.checked, box.disabled, text.textContent] = [item.done, readOnly, item.text];
      [remove.hidden, remove.ariaLabel] = [readOnly, `Remove ${item.text}`];
    }
    const done = doneIds().length;
    byId("progress").textContent = list.items.length > 0 ? `${done} of ${list.items.length} done` : "Nothing here yet. People and Agents share this list.";
    byId("clear").hidden = readOnly || done === 0;
    byId("adder").hidden = readOnly;
  };

  const keepDraft = () => send({ type: "setLocalRecovery", snapshot: field.value });

  const add = async () => {
    const text = field.value;
    if (!text.trim()) return;
    field.value = "";
    if (!(await act({ type: "add", items: [text] }))) field.value ||= text;
    keepDraft();
  };

  /** @param {MessageEvent<Fields>} event */
  const receive = ({ data }) => {
    switch (data.type) {
      case "ready":
        adopt(data.shared);
        [readOnly, field.value] = [data.readOnly, data.localRecovery ?? ""];
        return render();
      case "read_only":
        readOnly = data.readOnly;
        return render();
      case "shared_state":
        adopt(data);
        return render();
      case "state_result":
        return written?.(data);
      case "agent_request":
        return void answer(data);
    }
  };

  addEventListener("message", ({ source, data, ports: [port] }) => {
    if (source !== parent || data?.type !== "room-app-bootstrap" || !port) return;
    send = (message) => port.postMessage({ ...message, appInstanceId: data.appInstanceId });
    port.addEventListener("message", receive);
    port.start();
    send({ type: "ready", handshakeToken: data.handshakeToken });
  });
  field.addEventListener("input", keepDraft);
  field.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && event.keyCode !== 229 && add());
  byId("add").addEventListener("click", add);
  byId("clear").addEventListener("click", () => act({ type: "remove", ids: doneIds() }));
}
