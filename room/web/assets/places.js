// Moves between the views of a Room, and keeps the address in step.

import { action, all, byId, on, touch } from "./dom.js";
import { blockOf, bringToTop, restore, saveBookmark, savedBookmark, toStart } from "./scroll.js";
import { roomId, state } from "./state.js";
import { toast } from "./toast.js";

/** @typedef {import("./types").Place} Place */

/** @type {import("./link.js").Link} */
let link;
/** @type {{place: Place, id: number, card?: string, chosen?: boolean, patient?: boolean} | undefined} the move that is under way */
let move;

/**
 * @param {string} href
 * @returns {Place}
 */
function placeOf(href) {
  const query = new URL(href, location.href).searchParams;
  const task = query.get("task")?.slice(0, 128);
  const view = /** @type {Place["view"]} */ (query.get("view")?.slice(0, 16) ?? "");
  if (view === "review") return { view, change: query.get("change")?.slice(0, 128), since: query.has("since") };
  const place = task ? { view: /** @type {const} */ ("task"), task } : { view, agent: query.get("agent")?.slice(0, 128) };
  return { ...place, from: savedBookmark(place)?.from };
}

/** @param {Place} place */
export function hrefOf(place) {
  const query = new URLSearchParams({ id: roomId });
  if (place.task) query.set("task", place.task);
  else query.set("view", place.view);
  if (place.agent) query.set("agent", place.agent);
  if (place.change) query.set("change", place.change);
  if (place.since) query.set("since", "1");
  query.sort(); // as in the server's links, so that following one to here adds no history
  return `/room?${query}`;
}

/**
 * @param {string} href
 * @param {string} [card] the key of a block to go to
 * @param {boolean} [patient] whether to wait for the connection
 */
export function go(href, card, patient) {
  if (href !== location.pathname + location.search) history.pushState(null, "", href);
  follow(card, patient);
}

/**
 * @param {string} [card]
 * @param {boolean} [patient]
 */
function follow(card, patient) {
  saveBookmark();
  setDrawer(false);
  const place = placeOf(location.href);
  move = { place, id: link.ask({ place }), card, chosen: true, patient };
  if (!state.online) stay();
}

/**
 * Gives up a move that the server cannot answer. Made later, it would take the
 * view away from someone who has gone on typing here.
 */
export function stay() {
  if (!move?.chosen || move.patient || !state.facts.build) return;
  move = undefined;
  link.ask({ place: state.facts.place });
  history.replaceState(null, "", hrefOf(state.facts.place));
  toast("That cannot be opened while you are offline. What you write still goes to this conversation.", "problem");
}

/** Tells a socket that has just opened where the page is. */
export function askForPlace() {
  if (move) move.id = link.ask({ place: move.place });
  else link.ask({ place: state.facts.place });
}

/**
 * Finishes a move once the server has shown its place.
 * @param {number} id of the request that an update answers
 * @returns {boolean} whether it did
 */
export function arrive(id) {
  if (!move || id < move.id) return false;
  const { card, chosen } = move;
  const { place } = state.facts;
  move = undefined;
  history.replaceState(null, "", hrefOf(place) + location.hash);
  // A notification names a Change as it would a card, but that has a page of its own.
  const change = state.facts.waiting.find((item) => item.key === card && item.kind === "change");
  if (change && place.view !== "review") {
    go(change.href);
    return true;
  }
  toStart();
  restore(savedBookmark(place), all(".card", byId("feed")));

  const block = card && (all(".respond")[0] ?? blockOf(card));
  if (block) {
    bringToTop(block);
    block.focus({ preventScroll: true });
  } else if (!touch() && byId("message").offsetParent && (chosen || place.view === "new")) {
    byId("message").focus();
  } else if (chosen) {
    all("#top h1")[0]?.focus();
  }
  return true;
}

/** @param {boolean} open */
export function setDrawer(open) {
  if (open === byId("main").inert) return;
  byId("app").toggleAttribute("data-drawer", open);
  byId("main").inert = open;
  byId("drawer").ariaExpanded = String(open);
  (open ? all("#sidebar a")[0] : byId("drawer"))?.focus();
}

/** @param {import("./link.js").Link} socket */
export function initPlaces(socket) {
  link = socket;
  // A notification names the card that it is about.
  move = { place: placeOf(location.href), id: Infinity, card: new URLSearchParams(location.search).get("card") ?? undefined };
  on("click", "a[data-place]", (anchor, event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(anchor.getAttribute("href") ?? "", anchor.dataset.card);
  });
  on("click", "a.skip", (_, event) => {
    event.preventDefault();
    byId("message").focus();
  });
  addEventListener("popstate", () => follow());
  action("earlier", () => link.ask({ earlier: true }));
  action("drawer", () => setDrawer(!byId("main").inert));
  matchMedia("(width < 800px)").addEventListener("change", () => setDrawer(false));
}
