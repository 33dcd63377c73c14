// Tells a person what is new: the tab's title, unread marks, a notification,
// and a word for a screen reader.

import { all, byId, setText } from "./dom.js";
import { drafts, preferences, state } from "./state.js";
import { announce } from "./toast.js";

/** @type {Set<string> | undefined} the keys of what has been told */
let told;
/** @type {Promise<typeof import("./lazy/notify.js")> | undefined} */
let notifier;

export function showAttention() {
  const yours = state.facts.waiting.filter((item) => item.yours);
  document.title = (yours.length > 0 ? `(${yours.length}) ` : "") + state.facts.title;
  setText(byId("drawer-count"), String(yours.length));
  byId("drawer-count").hidden = yours.length === 0;
  byId("drawer").ariaLabel = yours.length > 0 ? `Menu, ${yours.length} waiting` : "Menu";

  const fresh = yours.filter((item) => told && !told.has(item.key));
  told = new Set(yours.map((item) => item.key));
  for (const item of fresh) announce(`${item.from} is waiting: ${item.title}`);
  showUnread();
  if (state.facts.place.view === "inbox" || drafts.get("pushed", false) || preferences.get("notify", false)) notifier ??= import("./lazy/notify.js");
  notifier?.then((module) => module.update(fresh), () => (notifier = undefined));
}

function showUnread() {
  const seen = drafts.get("seen", /** @type {Record<string, number>} */ ({}));
  for (const link of all("a[data-last]", byId("sidebar"))) {
    const [href, last] = [link.getAttribute("href") ?? "", Number(link.dataset.last)];
    if (link.hasAttribute("aria-current") && seen[href] !== last) drafts.set("seen", Object.assign(seen, { [href]: last }));
    link.toggleAttribute("data-unread", last > (seen[href] ?? 0));
  }
}

/**
 * Reads out what others have just said.
 * @param {HTMLElement[]} blocks
 */
export function announceBlocks(blocks) {
  for (const block of blocks.slice(-3)) {
    if (block.matches("article, .step") && block.dataset.from !== state.facts.you.id) {
      announce((block.textContent ?? "").replace(/\s+/g, " ").slice(0, 400));
    }
  }
}
