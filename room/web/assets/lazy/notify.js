// Notifications: by Web Push, or where that fails by this tab while it is open.

import { Refusal, explain } from "../api.js";
import { action, all, setText, touch } from "../dom.js";
import { go } from "../places.js";
import { drafts, preferences, state } from "../state.js";
import { toast } from "../toast.js";
import { Push } from "./push.js";

const capable = isSecureContext && "Notification" in window;
const granted = () => capable && Notification.permission === "granted";
const pushing = () => granted() && drafts.get("pushed", false);
// A phone would grant the permission, and then show nothing from an ordinary tab.
const tabCanNotify = () => capable && !touch();
const tabNotifies = () => tabCanNotify() && granted() && preferences.get("notify", false);

/** @type {Push | undefined} */
let push;
let prepared = false;
/** @type {Set<Notification>} this tab's own */
const own = new Set();
/** @type {string[] | undefined} the keys of what was waiting at the last look */
let waited;

async function prepare() {
  if (capable && "PushManager" in window && document.documentElement.hasAttribute("data-push")) {
    navigator.serviceWorker?.addEventListener("message", ({ data }) => go(data.href, data.card, true));
    push = await Push.prepare().catch(() => undefined); // as in a private window
  }
  prepared = true;
  update([]);
  if (!pushing()) return;
  try {
    await push?.subscribe(); // the browser may have replaced or dropped it
  } catch (error) {
    if (error instanceof Refusal || (error instanceof DOMException && error.name === "NotAllowedError")) drafts.set("pushed", false);
    showRow();
  }
}

/** @param {import("../types").Waiting[]} fresh what has just begun to wait for this person */
export function update(fresh) {
  showRow();
  void tidy();
  if (pushing() || !tabNotifies() || document.hasFocus()) return;
  for (const { from, kind, href, key } of fresh) {
    const notification = new Notification(`${from} is waiting for you`, { body: `See the ${kind}.`, tag: href + key, data: { card: key } });
    notification.addEventListener("click", () => {
      focus();
      go(href, key, true);
    });
    own.add(notification);
  }
}

/** Takes down the notifications of cards that have been settled. */
async function tidy() {
  if (!prepared) return;
  const before = waited;
  waited = state.facts.waiting.map((item) => item.key);
  if (before?.every((key) => waited?.includes(key))) return;
  for (const notification of [...own, ...((await push?.shown()) ?? [])]) {
    const card = notification.data?.card;
    if (!card || waited.includes(card)) continue;
    notification.close();
    own.delete(notification);
  }
}

function partToShow() {
  if (!isSecureContext) return "https";
  if (!capable && "standalone" in navigator) return "install"; // a tab of Safari on iOS
  return push || tabCanNotify() ? "button" : "none";
}

function showRow() {
  for (const part of all("#notify-row [data-part]")) part.hidden = !prepared || part.dataset.part !== partToShow();
  for (const label of all("#notify span")) setText(label, pushing() || tabNotifies() ? "Turn notifications off" : "Notify me when something waits");
}

async function turnOn() {
  let why = "";
  try {
    await push?.subscribe(); // which asks for the permission, so nothing may be awaited before it
    drafts.set("pushed", Boolean(push));
  } catch (error) {
    why = error instanceof Refusal ? error.message : "The browser could not subscribe to its push service.";
  }
  if (!push) await Notification.requestPermission();
  if (!granted()) {
    toast("The browser blocks notifications from this site. Allow them in its site settings.", "problem");
  } else if (pushing()) {
    toast("You will be notified on this device, even with the Room closed.");
  } else if (tabCanNotify()) {
    preferences.set("notify", true);
    toast(`${why} You will be notified only while this tab is open.`);
  } else {
    toast(why, "problem");
  }
}

async function turnOff() {
  preferences.set("notify", false);
  try {
    if (pushing()) await push?.unsubscribe();
    drafts.set("pushed", false);
  } catch (error) {
    toast(explain(error), "problem");
  }
}

action("notify", () => (pushing() || tabNotifies() ? turnOff() : turnOn()).finally(showRow));
void prepare();
