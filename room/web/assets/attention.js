// Tells a person what is new: the tab's title, unread marks, a notification,
// and a word for a screen reader.

import { action, all, byId, setText, touch } from "./dom.js";
import { go } from "./places.js";
import { drafts, preferences, state } from "./state.js";
import { announce, toast } from "./toast.js";

/** @type {Map<string, Notification | undefined> | undefined} what has been told, by key */
let told;

// A phone would grant the permission, and then show nothing from an ordinary tab.
const canNotify = () => "Notification" in window && isSecureContext && !touch();
const notifying = () => canNotify() && Notification.permission === "granted" && preferences.get("notify", false);

export function showAttention() {
  const yours = state.facts.waiting.filter((item) => item.yours);
  document.title = (yours.length > 0 ? `(${yours.length}) ` : "") + state.facts.title;
  setText(byId("drawer-count"), String(yours.length));
  byId("drawer-count").hidden = yours.length === 0;
  byId("drawer").ariaLabel = yours.length > 0 ? `Menu, ${yours.length} waiting` : "Menu";

  const before = told;
  told = new Map(yours.map((item) => [item.key, !before || before.has(item.key) ? before?.get(item.key) : tell(item)]));
  for (const [key, notification] of before ?? []) {
    if (!told.has(key)) notification?.close();
  }
  showUnread();
  showNotifyButton();
}

/** @param {import("./types").Waiting} item */
function tell(item) {
  announce(`${item.from} is waiting: ${item.title}`);
  if (!notifying() || document.hasFocus()) return undefined;
  try {
    const notification = new Notification(`${item.from} is waiting for you`, { body: item.title, tag: item.href + item.key });
    notification.addEventListener("click", () => {
      focus();
      go(item.href, item.key, true);
    });
    return notification;
  } catch {
    return undefined; // Android lets only a service worker notify
  }
}

function showUnread() {
  const seen = drafts.get("seen", /** @type {Record<string, number>} */ ({}));
  for (const link of all("a[data-last]", byId("sidebar"))) {
    const [href, last] = [link.getAttribute("href") ?? "", Number(link.dataset.last)];
    if (link.hasAttribute("aria-current") && seen[href] !== last) drafts.set("seen", Object.assign(seen, { [href]: last }));
    link.toggleAttribute("data-unread", last > (seen[href] ?? 0));
  }
}

function showNotifyButton() {
  const button = document.getElementById("notify");
  if (!button?.lastElementChild) return;
  button.hidden = !canNotify();
  setText(button.lastElementChild, notifying() ? "Turn notifications off" : "Notify me when something waits");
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

export function initAttention() {
  action("notify", async () => {
    const wanted = !notifying();
    if (wanted && (await Notification.requestPermission()) !== "granted") {
      toast("The browser blocks notifications from this site. Allow them in its site settings.", "problem");
    }
    preferences.set("notify", wanted);
    showNotifyButton();
  });
}
