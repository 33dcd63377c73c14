// Writing line comments, and keeping those of an open approval card. Each is
// saved as it is typed, and stays in this browser until it is sent.

import { all, closest, find, fit, make, on, setText, touch } from "./dom.js";
import { drafts, state } from "./state.js";

/** @typedef {import("./types").LineComment} LineComment */

/** @type {WeakMap<Element, LineComment>} */
const commentOf = new WeakMap();
/** @type {WeakMap<Element, LineComment[]>} by card, the saved comments whose lines have yet to be fetched */
const unplaced = new WeakMap();

/** @param {HTMLElement} card */
export function reviewOf(card) {
  const id = card.dataset.request;
  return { text: drafts.get(`remark:${id}`, "").trim(), comments: drafts.get(`comments:${id}`, /** @type {LineComment[]} */ ([])) };
}

/** @param {HTMLElement} card */
export function discardReview(card) {
  drafts.set(`remark:${card.dataset.request}`, "");
  drafts.set(`comments:${card.dataset.request}`, []);
  for (const box of all(".comment", card)) box.remove();
  unplaced.delete(card);
  showCount(card);
}

/**
 * Spells a review out as a message.
 * @param {ReturnType<typeof reviewOf>} review
 */
export function spell({ text, comments }) {
  const each = comments.map((c) => `${c.path}:${c.line}${c.side === "old" ? " (removed line)" : ""}\n> ${c.quote.trim()}\n\n${c.text}`);
  return [text, ...each].filter(Boolean).join("\n\n");
}

/**
 * Puts a card's saved comments back under their lines.
 * @param {HTMLElement} card
 */
export function restoreComments(card) {
  const left = [];
  for (const comment of card.querySelector(".comment") ? (unplaced.get(card) ?? []) : reviewOf(card).comments) {
    const file = all(".file", card).find((f) => f.dataset.path === comment.path);
    const row = file && all(`.row[data-${comment.side}="${comment.line}"]`, file)[0];
    row?.closest(".fold")?.setAttribute("open", "");
    if (row) attach(card, row, comment);
    else left.push(comment);
  }
  unplaced.set(card, left);
  showCount(card);
}

/** @param {HTMLElement} card */
function showCount(card) {
  const { text, comments } = reviewOf(card);
  for (const marker of all("[data-comments]", card)) {
    marker.hidden = comments.length === 0;
    if (marker.matches(".count")) setText(marker, String(comments.length));
  }
  if (text || (comments.length > 0 && !touch())) card.querySelector(".remark")?.setAttribute("data-shown", "");
}

/** @param {HTMLElement} card */
function save(card) {
  const comments = [...all(".comment", card).map((box) => commentOf.get(box)), ...(unplaced.get(card) ?? [])];
  drafts.set(`comments:${card.dataset.request}`, comments.filter((comment) => comment?.text.trim()));
  showCount(card);
}

/**
 * Makes the box in which a comment is written.
 * @param {LineComment} comment gets the text as it is typed
 * @param {string} fate says what becomes of it
 * @param {(kept: boolean) => void} changed
 */
export function commentBox(comment, fate, changed) {
  const title = `Comment on ${comment.side === "old" ? "removed " : ""}line ${comment.line}`;
  const text = make("textarea", { rows: 2, maxLength: 4000, value: comment.text, ariaLabel: title });
  const remove = make("button", { type: "button", className: "quiet small" }, "Delete");
  const box = make("div", { className: "comment" }, make("p", {}, make("b", {}, title), make("span", {}, fate), remove), text);
  const leave = (/** @type {boolean} */ keep) => {
    let row = box.previousElementSibling;
    while (row?.matches(".comment")) row = row.previousElementSibling;
    if (row instanceof HTMLElement) {
      row.tabIndex = -1;
      row.focus({ preventScroll: true });
    }
    if (!keep) box.remove();
    changed(keep);
  };
  text.addEventListener("input", () => {
    comment.text = text.value;
    changed(true);
  });
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    leave(text.value.trim() !== "");
  });
  remove.addEventListener("click", () => leave(false));
  return box;
}

/**
 * Returns a comment on a row, with no text yet.
 * @param {HTMLElement} row
 * @returns {LineComment}
 */
export function commentAt(row) {
  const side = row.dataset.new ? "new" : "old";
  const quote = Array.from(row.firstElementChild?.childNodes ?? [], (node) => (closest(node, ".eol") ? "" : node.textContent)).join("");
  return { path: closest(row, ".file")?.dataset.path ?? "", line: Number(row.dataset[side]), side, quote: quote.slice(0, 300), text: "" };
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement} row
 * @param {LineComment} comment
 */
function attach(card, row, comment) {
  const fate = card.querySelector(".decide") ? "Sent with Request changes or Reject" : "Only you see this until you send it";
  const box = commentBox(comment, fate, () => save(card));
  commentOf.set(box, comment);
  row.after(box);
  fit(find("textarea", HTMLTextAreaElement, box));
  return box;
}

/** @param {HTMLElement} row */
function open(row) {
  const card = closest(row, '.approval[data-state="open"]');
  if (!card) return;
  for (const box of all(".comment", card)) {
    if (!commentOf.get(box)?.text.trim()) box.remove();
  }
  const box = row.nextElementSibling?.matches(".comment") ? row.nextElementSibling : attach(card, row, commentAt(row));
  box.querySelector("textarea")?.focus();
}

/**
 * Reports whether a click was before a line's text: on its number, or on the "+".
 * @param {MouseEvent} event
 */
function inMargin({ target, clientX }) {
  const text = closest(target, ".row > *");
  return !text || clientX < text.getBoundingClientRect().left + parseFloat(getComputedStyle(text).paddingLeft) - 2;
}

/** @param {(row: HTMLElement) => void} handle is called when someone who may write picks a line */
export function onPick(handle) {
  const pick = (/** @type {HTMLElement} */ row) => state.facts.you.role === "viewer" || handle(row);
  // With a mouse, a click on the text may be the start of a selection.
  on("click", ".row", (row, event) => (inMargin(event) || (touch() && getSelection()?.isCollapsed)) && pick(row));
  on("keydown", ".row", (row, event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    pick(row);
  });
}

export function initComments() {
  onPick(open);
  drafts.watch((name) => {
    for (const card of all('.approval[data-state="open"]')) {
      if (name === `comments:${card.dataset.request}`) all(".comment", card).forEach((box) => box.remove());
      if (name.endsWith(`:${card.dataset.request}`)) restoreComments(card);
    }
  });
  on("loaded", '.approval[data-state="open"]', restoreComments);
}
