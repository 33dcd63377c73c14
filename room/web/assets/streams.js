// The replies that are being written. Each has a slot in the feed, whose HTML
// comes in splices (drafts.go).

import { all, byId, parse } from "./dom.js";
import { morphChildren } from "./patch.js";

/** @type {Uint8Array[]} by slot */
let slots = [];
/** @type {WeakMap<Element, Uint8Array>} */
const shown = new WeakMap();

/**
 * Brings every slot up to date, one that the feed has just gained too.
 * @param {import("./types").Splice[]} [splices]
 */
export function showStreams(splices) {
  if (splices) slots = splices.map((splice, i) => spliced(slots[i] ?? new Uint8Array(), splice));
  for (const [i, element] of all(":scope > .turn [data-stream]", byId("feed")).entries()) {
    if (!slots[i] || shown.get(element) === slots[i]) continue;
    morphChildren(element, parse(`<div>${new TextDecoder().decode(slots[i])}</div>`));
    shown.set(element, slots[i]);
  }
}

/**
 * @param {Uint8Array} before
 * @param {import("./types").Splice} splice
 */
function spliced(before, [start, end, text]) {
  const middle = new TextEncoder().encode(text);
  const after = new Uint8Array(start + middle.length + end);
  after.set(before.subarray(0, start));
  after.set(middle, start);
  after.set(before.subarray(before.length - end), start + middle.length);
  return after;
}
