// The review page of a Change. Threads and unposted comments are put under their
// lines, as those arrive.

import { randomId } from "./api.js";
import { commentAt, commentBox, onPick, spell } from "./comments.js";
import { addToDraft } from "./composer.js";
import { perform } from "./controls.js";
import { fold } from "./diffs.js";
import { action, all, byId, closest, find, make, on } from "./dom.js";
import { watchParts } from "./parts.js";
import { blocksOf } from "./patch.js";
import { drafts, placeKey, state } from "./state.js";
import { toast } from "./toast.js";

/** @typedef {import("./types").LineComment} LineComment */

/** @type {DOMStringMap} the id, digest, revision and drafts of the Change on show */
let shown = {};
/** @type {Map<HTMLElement, LineComment>} this person's unposted line comments, by their box */
const unposted = new Map();
/** @type {WeakMap<HTMLElement, {said: string, clientKey: string}>} the last unanswered frame of each form */
const attempts = new WeakMap();

/** Brings the page in line with an update. */
export function showChange() {
  const now = { ...document.getElementById("change")?.dataset };
  const arrived = now.id !== shown.id;
  if (!arrived && now.digest !== shown.digest) toast(`Revision ${now.revision} has arrived, and is now on show.`);
  shown = now;
  if (arrived) loadUnposted();
  if (!shown.id) return;

  watchParts(byId("feed"));
  placeAll();
}

/** Moves what was typed for a Change that has left the Room into its conversation's message box. */
export function rescueDrafts() {
  for (const name of drafts.names("change/")) {
    const [, task, id = ""] = name.split("/");
    if (state.facts.changes.includes(id)) continue;
    const typed = drafts.get(name, /** @type {string | LineComment[]} */ (""));
    addToDraft(typeof typed === "string" ? typed : spell({ text: "", comments: typed }), placeKey(task ? { view: "task", task } : { view: "chat" }));
    drafts.set(name, "");
    toast(`A Change has left the Room. Your unposted comments are in the message box of ${task ? "its Task" : "Room chat"}.`);
  }
}

function placeAll() {
  if (!shown.id) return;
  const files = new Map(all(":scope > .file", byId("feed")).map((file) => [file.dataset.path, file]));
  for (const thread of blocksOf("threads")) {
    const { path, line, side, outdated } = thread.dataset;
    const file = outdated === undefined ? files.get(path) : undefined;
    place(thread, file, rowsOf(file, side, `="${line}"`)[0]);
  }
  for (const [box, comment] of unposted) {
    const file = files.get(comment.path);
    // A comment on an earlier revision goes by its line's text, as the server will.
    const distance = (/** @type {HTMLElement} */ row) => Math.abs(Number(row.dataset[comment.side]) - comment.line);
    const rows = comment.digest === shown.digest
      ? rowsOf(file, comment.side, `="${comment.line}"`)
      : rowsOf(file, comment.side, "").filter((row) => commentAt(row).quote === comment.quote).toSorted((a, b) => distance(a) - distance(b));
    place(box, file, rows[0]);
  }
}

/**
 * @param {HTMLElement | undefined} file
 * @param {string | undefined} side
 * @param {string} number the rest of an attribute selector
 */
function rowsOf(file, side, number) {
  // In the difference from the last revision, the old numbers are not the base's.
  return !file || !side || (side === "old" && "since" in shown) ? [] : all(`.row[data-${side}${number}]`, file);
}

/**
 * Puts a thread or a box under its row, or else atop its file, or else above the diff.
 * @param {HTMLElement} element
 * @param {HTMLElement | undefined} file
 * @param {HTMLElement | undefined} row
 */
function place(element, file, row) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  if (row) {
    /** @type {Element} */
    let last = row;
    while (last !== element && last.nextElementSibling?.matches(".comment")) last = last.nextElementSibling;
    if (last === element) return;
    last.after(element);
    row.closest(".fold")?.setAttribute("open", "");
  } else {
    const home = file?.querySelector(".file-threads") ?? byId("conversation");
    if (element.parentElement === home) return;
    home.append(element);
  }
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
}

function loadUnposted() {
  unposted.forEach((_, box) => box.remove());
  unposted.clear();
  drafts.get(`${shown.drafts}lines`, /** @type {LineComment[]} */ ([])).forEach(addBox);
}

const saveUnposted = () => drafts.set(`${shown.drafts}lines`, [...unposted.values()].filter((comment) => comment.text.trim()));

/** @param {LineComment} comment */
function addBox(comment) {
  const box = commentBox(comment, "Only you see this until you post it", (kept) => {
    if (!kept) unposted.delete(box);
    saveUnposted();
  });
  const button = make("button", { className: "primary small" }, "Comment");
  const form = make("form", { className: "reply" }, find("textarea", HTMLElement, box), button);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void postBox(box);
  });
  box.append(make("pre", { className: "thread-place" }, `${comment.path}: ${comment.quote.trim()}`), form);
  unposted.set(box, comment);
  return box;
}

/**
 * Sends a frame. Pressing again after a lost reply does not send it twice.
 * @param {HTMLElement} holder
 * @param {import("./types").Frame} frame
 */
async function send(holder, frame) {
  const said = JSON.stringify(frame);
  if (attempts.get(holder)?.said !== said) attempts.set(holder, { said, clientKey: randomId() });
  const sent = await perform(holder, { ...frame, clientKey: attempts.get(holder)?.clientKey });
  if (sent) attempts.delete(holder);
  return sent;
}

/**
 * @param {HTMLElement} box
 * @returns {Promise<boolean>} whether nothing is left in it to post
 */
async function postBox(box) {
  const [comment, shelf] = [unposted.get(box), `${shown.drafts}lines`];
  if (comment?.text.trim() && !(await send(box, { type: "change-comment", changeId: shown.id, ...comment }))) return false;
  // The page may have moved on meanwhile, so this goes by what is stored.
  drafts.set(shelf, drafts.get(shelf, []).filter((other) => JSON.stringify(other) !== JSON.stringify(comment)));
  unposted.delete(box);
  box.remove();
  return true;
}

/** @param {HTMLElement} form with data-post */
async function submit(form) {
  const field = find("textarea", HTMLTextAreaElement, form);
  const frame = { ...JSON.parse(form.dataset.post ?? ""), [field.name]: field.value };
  for (const box of frame.type === "request-changes" ? Array.from(unposted.keys()) : []) {
    // oxlint-disable-next-line no-await-in-loop -- threads are kept in the order in which they come
    if (!(await postBox(box))) return;
  }
  if (!(await send(form, frame))) return;
  field.value = field.defaultValue;
  form.closest("dialog")?.close();
  if (frame.type === "request-changes") toast("Sent. The next revision will show here.");
}

/** @param {HTMLElement} row */
function pick(row) {
  if (!row.closest("#feed > .file")) return;
  const comment = { ...commentAt(row), digest: shown.digest };
  if (comment.side === "old" && "since" in shown) {
    toast("That line is only in the last revision. Comment on a line beside it.");
    return;
  }
  let box;
  for (const [other, { path, side, line, digest, text }] of unposted) {
    if (path === comment.path && side === comment.side && line === comment.line && digest === comment.digest) box = other;
    else if (!text.trim() && unposted.delete(other)) other.remove();
  }
  box ??= addBox(comment);
  placeAll();
  box.querySelector("textarea")?.focus();
}

/** @param {HTMLElement} button */
async function markViewed(button) {
  const [file, viewed] = [closest(button, ".file"), button.ariaPressed !== "true"];
  if (!file || !(await perform(button, { type: "change-viewed", changeId: shown.id, digest: shown.digest, path: file.dataset.path, viewed }))) return;
  fold(file, viewed);
}

/** @param {HTMLElement | undefined} element in a file, or the file itself */
function reveal(element) {
  const file = closest(element ?? null, ".file");
  if (file) fold(file, false);
  element?.scrollIntoView({ block: element === file ? "start" : "center" });
  all("button, summary", element ?? document.head)[0]?.focus({ preventScroll: true });
}

export function initChange() {
  onPick(pick);
  drafts.watch((name) => {
    if (name !== `${shown.drafts}lines`) return;
    loadUnposted();
    placeAll();
  });
  on("loaded", "#feed > .file", placeAll);
  action("viewed", markViewed);
  action("jump", ({ dataset }) => {
    byId("jump").removeAttribute("open");
    reveal(all(":scope > .file", byId("feed")).find((file) => file.dataset.path === dataset.path));
  });
  let visits = 0;
  action("next-thread", () => {
    const open = all(".thread:not([data-resolved])", byId("feed"));
    reveal(open[visits++ % open.length]);
  });
  on("submit", "form[data-post]", (form, event) => {
    event.preventDefault();
    void submit(form);
  });
  on("keydown", "form:is([data-post], .reply) textarea", (box, event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.closest("form")?.requestSubmit();
  });
}
