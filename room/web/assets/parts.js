// A long diff comes as empty parts, whose rows are fetched as they come near the screen.

import { load } from "./diffs.js";
import { all, byId, on } from "./dom.js";

const rowHeight = 20;
/** A diff of up to this many lines is fetched whole, so that the browser's search finds all of it. */
const searchable = 4000;

/** @type {Map<HTMLElement, Promise<void> | undefined>} the parts that have no rows yet, with their fetch */
const empty = new Map();
let background = Promise.resolve();

const nearby = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && target instanceof HTMLElement && fetchPart(target)),
  { root: byId("scroller"), rootMargin: "1500px 0px" },
);

/** @param {HTMLElement} part */
function forget(part) {
  nearby.unobserve(part);
  empty.delete(part);
}

/** @param {HTMLElement} part */
async function fill(part) {
  await load(part);
  if (part.querySelector(":scope > .loading")) {
    empty.set(part, undefined); // it failed, and is tried again when it next comes near
    return;
  }
  forget(part);
  part.style.minHeight = "";
}

/** @param {HTMLElement} part */
function fetchPart(part) {
  if (empty.has(part) && !empty.get(part)) empty.set(part, fill(part));
  return empty.get(part);
}

/** @param {HTMLElement} root holds one diff, some of whose parts may be new */
export function watchParts(root) {
  for (const part of empty.keys()) if (!part.isConnected) forget(part);
  const parts = all(".part", root);
  const small = parts.reduce((sum, part) => sum + Number(part.dataset.rows), 0) <= searchable;
  for (const part of parts.filter((each) => !each.firstChild && !empty.has(each))) {
    part.style.minHeight = `${Number(part.dataset.rows) * rowHeight}px`;
    empty.set(part, undefined);
    nearby.observe(part);
    if (small) background = background.then(() => (part.isConnected && !part.closest("[data-folded]") ? fetchPart(part) : undefined));
  }
}

export const initParts = () => on("loaded", "[data-src]", (holder) => holder.matches(".part") || watchParts(holder));
