// The message box, which also starts Tasks and interrupts turns.

import { randomId } from "./api.js";
import { perform } from "./controls.js";
import { action, all, byId, composing, find, fit, setText, touch } from "./dom.js";
import { setStaged, showStaged, stage, staged } from "./files.js";
import { addressees, complete, completionKey, dismiss } from "./mentions.js";
import { chosenOptions } from "./options.js";
import { Outbox } from "./outbox.js";
import { go, hrefOf } from "./places.js";
import { toEnd } from "./scroll.js";
import { drafts, placeKey, state } from "./state.js";

/** A paste of more characters than this becomes a file, a brief. */
const longPaste = 2000;

const form = find("#composer", HTMLFormElement);
const box = find("#message", HTMLTextAreaElement);
const interrupt = byId("interrupt");

/** The place whose draft is in the box. */
let draftPlace = "";

const outbox = new Outbox({
  delivered({ place }, { requestId }) {
    if (requestId && place.startsWith("new:") && place === placeKey()) go(hrefOf({ view: "task", task: requestId }));
  },
  returned({ text, place, files = [] }) {
    addToDraft(text, place);
    setStaged(place, [...files, ...staged(place)]);
  },
});

export function showComposer() {
  const { closed, placeholder } = state.facts.composer;
  form.hidden = !placeholder;
  byId("closed").hidden = !closed;
  setText(byId("closed"), closed ?? "");
  box.placeholder = box.ariaLabel = placeholder ?? "Message";
  if (draftPlace !== placeKey()) {
    draftPlace = placeKey();
    box.value = drafts.get(`draft:${draftPlace}`, "");
    dismiss();
    showStaged();
    fit(box);
  }
  describe();
  outbox.flush();
}

/**
 * @param {string} text
 * @param {string} [place]
 */
export function addToDraft(text, place = placeKey()) {
  setDraft([drafts.get(`draft:${place}`, ""), text].filter(Boolean).join("\n\n"), place);
}

/**
 * @param {string} text
 * @param {string} place
 */
function setDraft(text, place) {
  drafts.set(`draft:${place}`, text);
  if (place === draftPlace) showDraft(text);
}

/** @param {string} text */
function showDraft(text) {
  box.value = text;
  fit(box);
  describe();
}

/** Says what sending would do. */
function describe() {
  const { composer, people, place } = state.facts;
  const agent = people.find((person) => person.id === composer.agent);
  const named = addressees(box.value).filter((person) => person.kind === "agent");
  const names = (named.length > 0 ? named : agent ? [agent] : []).map((person) => person.name).join(" and ");
  let hint = "";
  if (place.view === "new") hint = `Starts a Task for ${agent?.name}.`;
  else if (names) hint = composer.turn && place.task ? `Goes to ${names} after the current turn.` : `Goes to ${names}. Everyone can read it.`;
  else if (people.some((person) => person.kind === "agent")) hint = "No Agent answers unless you mention it with @.";
  setText(byId("hint"), hint);

  interrupt.hidden = !composer.turn;
  setText(find("span", HTMLElement, interrupt), steers() ? "Interrupt and send" : "Interrupt");
}

const steers = () => Boolean(state.facts.place.task) && box.value.trim() !== "";

/**
 * @param {string} text
 * @param {boolean} interrupting
 * @returns {import("./types").Frame}
 */
function frameFor(text, interrupting) {
  const { composer, place } = state.facts;
  if (place.view === "new") {
    const inPlace = all(".in-place :checked").length > 0;
    return { type: "collab-request", requestId: randomId(), targetParticipantId: composer.agent, summary: text, inPlace, ...chosenOptions() };
  }
  if (interrupting) return { type: "task-interrupt-and-send", taskRequestId: place.task, turnSequence: composer.turn, text };
  return { type: "chat", taskRequestId: place.task, targets: addressees(text).map((person) => person.id), text };
}

/** @param {boolean} interrupting */
function send(interrupting) {
  const [place, files] = [placeKey(), staged()];
  const text = box.value.trim() || (state.facts.place.view === "new" && files[0] ? `Do what ${files[0].name} describes.` : "");
  if (!text && files.length === 0) return;
  dismiss();
  if (outbox.add(frameFor(text, interrupting), text, place, files)) {
    setDraft("", place);
    setStaged(place, []);
  }
  toEnd();
}

/** @param {ClipboardEvent} event */
function paste(event) {
  const text = event.clipboardData?.getData("text/plain") ?? "";
  // Office programs put a picture of copied text on the clipboard as well.
  const files = text && event.clipboardData?.types.includes("text/html") ? [] : [...(event.clipboardData?.files ?? [])];
  if (files.length === 0 && text.length > longPaste) {
    files.push(new File([text], "brief.md"));
    // Only the message addresses anyone, so it takes over the mentions of the first line.
    const named = addressees(text.trimStart().split("\n", 1)[0] ?? "").filter((person) => !addressees(box.value).includes(person));
    setDraft(named.map((person) => `@${person.name} `).join("") + box.value, draftPlace);
  }
  if (files.length === 0) return;
  event.preventDefault();
  files.forEach(stage);
}

function initFiles() {
  const chooser = find("#files", HTMLInputElement);
  byId("attach").addEventListener("click", () => chooser.click());
  chooser.addEventListener("change", () => {
    Array.from(chooser.files ?? []).forEach(stage);
    chooser.value = "";
  });
  box.addEventListener("paste", paste);
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault(); // or the browser leaves the Room to show the file
      form.toggleAttribute("data-dropping", type === "dragover");
      if (type === "drop" && !form.hidden) Array.from(event.dataTransfer.files).forEach(stage);
    });
  }
}

export function initComposer() {
  initFiles();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(false);
  });
  box.addEventListener("input", () => {
    drafts.set(`draft:${draftPlace}`, box.value);
    complete();
    describe();
  });
  box.addEventListener("blur", dismiss);
  drafts.watch((name) => {
    if (name === `files:${draftPlace}`) showStaged();
    if (name === `draft:${draftPlace}`) showDraft(drafts.get(name, ""));
  });
  box.addEventListener("keydown", (event) => {
    if (composing(event)) return;
    if (completionKey(event)) {
      event.preventDefault();
    } else if (event.key === "Enter" && !event.shiftKey && !touch()) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  // Keep the focus in the box, and a phone's keyboard up.
  for (const id of ["completions", "send"]) byId(id).addEventListener("mousedown", (event) => event.preventDefault());
  interrupt.addEventListener("click", () => {
    const { composer, place } = state.facts;
    void (steers() ? send(true) : perform(interrupt, { type: "task-interrupt", taskRequestId: place.task, turnSequence: composer.turn }));
  });
  action("suggested", ({ dataset: { text = "" } }) => outbox.holds() || outbox.add(frameFor(text, false), text, placeKey()));
}
