// A new Task's project, mode and Harness session. The choices are the Agent's
// to list, so they are fetched when a person opens them.

import { explain, sendFrame } from "./api.js";
import { all, find, make, on } from "./dom.js";

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, text: string][]} choices
 * @param {string} [current]
 */
function menu(label, name, choices, current) {
  const options = choices.map(([value, text]) => new Option(text, value, value === current, value === current));
  return make("label", { hidden: choices.length === 0 }, label, make("select", { name }, ...options));
}

/** @param {HTMLElement} panel */
async function load(panel) {
  const body = find(".task-options-body", HTMLElement, panel);
  const list = (/** @type {object} */ page) => sendFrame({ type: "task-session-list", targetParticipantId: panel.dataset.agent, ...page });
  const fail = (/** @type {unknown} */ error) => body.replaceChildren(make("p", { className: "problem", role: "alert" }, explain(error)));
  body.replaceChildren(make("p", { className: "muted", role: "status" }, "Asking the Agent…"));
  const first = await list({}).catch(fail);
  if (!first) return;

  const { projects = [], controls = {} } = first;
  const more = make("button", { type: "button", className: "small" }, "List older sessions");
  body.replaceChildren(
    menu("Project", "projectToken", projects.map((project) => [project.token, project.label])),
    menu("Session", "sessionToken", [["", "A new session"]]),
    menu("Mode", "modeId", (controls.modes ?? []).map((mode) => [mode.id, mode.name ?? mode.id]), controls.currentModeId),
    ...(controls.configOptions ?? []).map((option) =>
      menu(option.name ?? option.id, `config:${option.id}`, option.options.map((o) => [o.value, o.name ?? o.value]), option.currentValue),
    ),
    more,
  );
  const sessions = find("[name=sessionToken]", HTMLSelectElement, body);
  sessions.addEventListener("change", () => (find("[name=projectToken]", HTMLSelectElement, body).disabled = sessions.value !== ""));

  let pageToken = "";
  const add = (/** @type {import("./types").FrameResult} */ page) => {
    for (const session of page.sessions ?? []) sessions.add(new Option(`${session.title || "Untitled"} (${session.projectLabel})`, session.token));
    pageToken = page.nextPageToken ?? "";
    more.hidden = !pageToken;
  };
  add(first);
  more.addEventListener("click", () => list({ pageToken }).then(add, fail));
}

/**
 * Returns the fields that make a request a start in a chosen project or
 * session, or nothing while the panel is closed.
 */
export function chosenOptions() {
  const chosen = new Map();
  const config = new Map();
  for (const select of all(".task-options[open] select")) {
    if (!(select instanceof HTMLSelectElement) || select.disabled || !select.value) continue;
    if (!select.name.startsWith("config:")) chosen.set(select.name, select.value);
    else if (!select.selectedOptions[0]?.defaultSelected) config.set(select.name.slice("config:".length), select.value);
  }
  return chosen.size === 0 ? {} : { type: "task-session-start", ...Object.fromEntries(chosen), configOptions: Object.fromEntries(config) };
}

export function initOptions() {
  on("toggle", ".task-options[open]", load);
}
