// Keys. Those that decide need Alt, so that no typed word can press them, and
// act only on the card that has the focus.

import { closeMenus } from "./controls.js";
import { all, byId, closest, composing, find } from "./dom.js";
import { go, setDrawer } from "./places.js";
import { state } from "./state.js";
import { announce } from "./toast.js";

function nextCard() {
  const yours = state.facts.waiting.filter((item) => item.yours);
  const current = closest(document.activeElement, ".card")?.dataset.key;
  const next = yours[(yours.findIndex((item) => item.key === current) + 1) % yours.length];
  if (next) go(next.href, next.key);
  else announce("Nothing is waiting for you.");
}

/** @param {"allow" | "reject"} how */
function decide(how) {
  const button = all(`[data-shortcut="${how}"]`, closest(document.activeElement, ".card") ?? document.head)[0];
  const box = button?.getBoundingClientRect();
  // The focus may have stayed on a card that has since scrolled out of sight.
  if (box && button?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) button.click();
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function commandFor(event) {
  if (event.altKey) {
    // On a Mac, Alt changes the character, so the key's position stands in for it.
    const letter = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
    return { a: () => decide("allow"), r: () => decide("reject") }[letter];
  }
  return {
    n: nextCard,
    m: () => byId("message").focus(),
    "?": () => find("#keys-dialog", HTMLDialogElement).showModal(),
  }[event.key.toLowerCase()];
}

export function initKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || composing(event)) return;
    const typing = closest(event.target, "input, textarea, select");
    if (event.key === "Escape") {
      if (closeMenus()) event.preventDefault();
      else if (typing) (closest(typing, ".card") ?? byId("scroller")).focus({ preventScroll: true });
      else if (!closest(event.target, "dialog")) setDrawer(false);
      return;
    }
    if (typing || event.repeat || event.ctrlKey || event.metaKey || byId("app").hidden || document.querySelector("dialog[open]")) return;
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    command();
  });
}
