// Keeps a reader's place: at the end if they were there, else where they were.

import { action, all, byId, find, setText } from "./dom.js";
import { bookmarks, placeKey, state } from "./state.js";

/** @typedef {{key: string, offset: number, from?: number}} Bookmark */

const scroller = byId("scroller");
const feed = byId("feed");
const margin = 12;
let following = true;
/** @type {HTMLElement | undefined} the open card whose top the page last went to */
let stop;

const conversation = () => ["chat", "task", "transcript"].includes(state.facts.place.view);
const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
const offsetOf = (/** @type {Element} */ block) => block.getBoundingClientRect().top - scroller.getBoundingClientRect().top;

/** @param {string} key */
export const blockOf = (key) => all(`[data-key="${CSS.escape(key)}"]`, feed)[0];

/** @returns {Bookmark | undefined} nothing for a reader at the end, or where the browser keeps the place */
export function mark() {
  following = distanceToEnd() < 48;
  if (following || getComputedStyle(scroller).overflowAnchor === "auto") return undefined;
  const first = Array.from(feed.children).find((block) => !block.matches(".centred") && offsetOf(block) + block.clientHeight > 0);
  return first && { key: first.getAttribute("data-key") ?? "", offset: offsetOf(first), from: state.facts.place.from };
}

/**
 * Goes back to a bookmark, or else to the end, but not past the top of a card
 * among fresh: a review is read from its start.
 * @param {Bookmark | undefined} bookmark
 * @param {HTMLElement[]} fresh
 */
export function restore(bookmark, fresh) {
  const block = bookmark && blockOf(bookmark.key);
  if (block) {
    const drift = offsetOf(block) - bookmark.offset;
    if (Math.abs(drift) >= 1) scroller.scrollTop += drift; // a write would stop a flick on a phone
  }
  if ((leaveStop() || !block) && conversation()) {
    toEnd();
    const card = fresh.find((element) => element.matches('.card[data-state="open"]'));
    if (card && offsetOf(card) < 0) bringToTop(card);
  }
  note();
}

/**
 * Folds the card that the page stopped at, once it has closed, unless the
 * reader has moved since. It reports whether it did.
 */
function leaveStop() {
  const card = stop;
  if (!card || card.dataset.state === "open") return false;
  stop = undefined;
  if (Math.abs(offsetOf(card) - margin) > 2) return false;
  card.querySelector(".card-diff")?.removeAttribute("open");
  return true;
}

/** @param {HTMLElement} block */
export function bringToTop(block) {
  scroller.scrollTop += offsetOf(block) - margin;
  stop = block.dataset.state === "open" ? block : undefined;
}

export function toEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

export function toStart() {
  scroller.scrollTop = 0;
}

export function saveBookmark() {
  if (conversation() && scroller.offsetParent) bookmarks.set(placeKey(), mark());
}

/**
 * @param {import("./types").Place} place
 * @returns {Bookmark | undefined}
 */
export const savedBookmark = (place) => bookmarks.get(placeKey(place), undefined);

function note() {
  following = distanceToEnd() < 48;
  const cards = Array.from(feed.getElementsByClassName("card")).filter((card) => card.matches('[data-state="open"]'));
  const below = cards.some((card) => offsetOf(card) > scroller.clientHeight);
  // It would cover the buttons of a card in view, which stick to the same edge.
  const inView = cards.some((card) => offsetOf(card) <= scroller.clientHeight && offsetOf(card) + card.clientHeight > 0);
  byId("latest").hidden = inView || !conversation() || (distanceToEnd() < 400 && !below);
  setText(find("#latest span", HTMLElement), below ? "A card is waiting" : "Latest");
}

export function initScroll() {
  scroller.addEventListener("scroll", note, { passive: true });
  // The message box grows, or a phone's keyboard comes up.
  new ResizeObserver(() => following && conversation() && !scroller.contains(document.activeElement) && toEnd()).observe(scroller);
  addEventListener("pagehide", saveBookmark);
  document.addEventListener("visibilitychange", saveBookmark);
  action("latest", () => restore(undefined, all(".card", feed)));
}
