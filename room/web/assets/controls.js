// Behaviour that any HTML from the server can ask for with an attribute.

import { explain, sendFrame } from "./api.js";
import { copy } from "./clipboard.js";
import { action, all, closest, fit, make, on } from "./dom.js";
import { drafts, state } from "./state.js";
import { announce, toast } from "./toast.js";

/** @type {Set<HTMLElement>} the holders whose frames are on their way, on the page or not */
const sending = new Set();

/** @param {string} selector */
export const sendingFrom = (selector) => [...sending].some((holder) => holder.matches(selector));

/**
 * Sends a frame once, now. A decision is never queued for later, when what it
 * was about may have changed.
 * @param {HTMLElement} holder is marked busy meanwhile
 * @param {import("./types").Frame} frame
 * @returns {Promise<boolean>} whether it is known to have worked
 */
export async function perform(holder, frame) {
  if (!state.online || holder.hasAttribute("data-busy")) return false;
  holder.toggleAttribute("data-busy", true);
  sending.add(holder);
  const fields = all("[data-draft]:not(.remark *)", holder); // a remark goes only with a review
  try {
    const { message, duplicate } = await sendFrame(frame);
    for (const field of fields) drafts.set(field.dataset.draft ?? "", "");
    if (message || duplicate) toast(message ?? "You have done that already.");
    return true;
  } catch (error) {
    toast(explain(error), "problem");
    return false;
  } finally {
    holder.toggleAttribute("data-busy", false);
    sending.delete(holder);
  }
}

/**
 * Disables what needs the server while the page is offline.
 * @param {HTMLElement} [root]
 */
export function showOnline(root) {
  for (const control of all("[data-online]", root)) control.toggleAttribute("disabled", !state.online);
}

/**
 * Puts back what was typed in a block's fields before a reload.
 * @param {HTMLElement} root
 */
export function restoreDrafts(root) {
  for (const field of all("[data-draft]", root)) {
    const draft = drafts.get(field.dataset.draft ?? "", "");
    if (draft && isField(field) && field.value === field.defaultValue) field.value = draft;
  }
}

/** @param {unknown} element */
const isField = (element) => element instanceof HTMLTextAreaElement || element instanceof HTMLInputElement;

/**
 * Reports whether this press confirms an earlier one, which stands for as long
 * as the button has the focus. A double click is a single decision.
 * @param {HTMLElement} button
 * @param {MouseEvent} event
 */
function confirms(button, event) {
  if (button.hasAttribute("data-sure")) return event.detail < 2;
  button.toggleAttribute("data-sure", true);
  button.focus();
  button.addEventListener("blur", () => button.removeAttribute("data-sure"), { once: true });
  announce("Press again to confirm.");
  return false;
}

/**
 * @param {HTMLElement} button with data-frame
 * @param {MouseEvent} event
 */
async function press(button, event) {
  if (button.closest("[data-arming]") || (button.hasAttribute("data-twice") && !confirms(button, event))) return;
  const frame = JSON.parse(button.dataset.frame ?? "");
  const card = closest(button, ".card");
  for (const field of card?.querySelectorAll("textarea[name]") ?? []) {
    if (!isField(field) || !field.reportValidity()) return;
    frame[field.name] = field.value;
  }
  closeMenus();
  await perform(card ?? button, frame);
}

/**
 * @param {Element | null} [except]
 * @returns {boolean} whether one was open
 */
export function closeMenus(except) {
  const open = all(".menu[open]").filter((menu) => menu !== except);
  for (const menu of open) {
    if (menu.contains(document.activeElement)) menu.querySelector("summary")?.focus();
    menu.removeAttribute("open");
  }
  return open.length > 0;
}

/**
 * Makes a double click one press. Its second half would send a frame again, or
 * press whatever the first half moved under the pointer.
 */
function ignoreSecondClicks() {
  /** @type {{control: Element | null, x: number, y: number} | undefined} */
  let first;
  addEventListener("click", (event) => {
    const control = closest(event.target, "button, a, summary");
    if (event.detail < 2 || !first || Math.hypot(event.x - first.x, event.y - first.y) > 8) {
      if (event.detail > 0) first = { control, x: event.x, y: event.y };
    } else if (control && (control !== first.control || control.matches("[data-frame], [data-online], .in-call"))) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, true);
}

export function initControls() {
  ignoreSecondClicks();
  on("click", "[data-frame]:not([data-decide])", press);
  on("click", "[data-copy]", copy);
  on("click", "[data-open]", (button) => {
    const dialog = document.getElementById(button.dataset.open ?? "");
    if (dialog instanceof HTMLDialogElement && !button.closest("[data-arming]")) dialog.showModal();
  });
  action("close", (button) => button.closest("dialog")?.close());
  on("mousedown", "dialog", (dialog, event) => event.target === dialog && dialog instanceof HTMLDialogElement && dialog.close());
  document.addEventListener("click", (event) => closeMenus(closest(event.target, ".menu")));
  on("input", "[data-draft]", (field) => isField(field) && drafts.set(field.dataset.draft ?? "", field.value));
  drafts.watch((name) => {
    for (const field of all(`[data-draft="${CSS.escape(name)}"]`)) {
      if (isField(field)) field.value = drafts.get(name, field.defaultValue);
    }
  });
  on("input", "textarea", (box) => box instanceof HTMLTextAreaElement && fit(box));
  on("error", ".picture", (picture) => picture.replaceWith(make("p", { className: "muted" }, "This image could not be loaded. The Room may no longer keep it.")));
}
