// Behaviour that any HTML from the server can ask for with an attribute.

import { explain, sendFrame } from "./api.js";
import { action, all, closest, fit, make, on } from "./dom.js";
import { drafts, state } from "./state.js";
import { announce, toast } from "./toast.js";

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
  const fields = all("[data-draft]:not(.remark *)", holder); // a remark goes only with a review
  try {
    const { message } = await sendFrame(frame);
    for (const field of fields) drafts.set(field.dataset.draft ?? "", "");
    if (message) toast(message);
    return true;
  } catch (error) {
    toast(explain(error), "problem");
    return false;
  } finally {
    holder.toggleAttribute("data-busy", false);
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
    if (isField(field) && !field.value) field.value = drafts.get(field.dataset.draft ?? "", "");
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
 * Returns a node's text, with the characters that were spelled out put back.
 * @param {Node} node
 * @returns {string}
 */
function original(node) {
  if (!(node instanceof Element)) return node.textContent ?? "";
  if (node.matches(".unseen")) return String.fromCodePoint(parseInt(node.textContent?.slice("U+".length) ?? "", 16));
  return Array.from(node.childNodes, original).join("");
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = closest(button, button.dataset.copy ?? "")?.querySelector(":scope > code, pre > code");
  if (!code) return;
  let copied = true;
  try {
    await navigator.clipboard.writeText(original(code));
  } catch {
    // Over plain HTTP there is only the old way. If that fails too, the text is at least selected.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.preventDefault();
      event.clipboardData?.setData("text/plain", original(code));
    };
    getSelection()?.selectAllChildren(code);
    document.addEventListener("copy", fill);
    copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

export function initControls() {
  on("click", "[data-frame]:not([data-decide])", press);
  on("click", "[data-copy]", copy);
  on("click", "[data-open]", (button) => {
    const dialog = document.getElementById(button.dataset.open ?? "");
    if (dialog instanceof HTMLDialogElement) dialog.showModal();
  });
  action("close", (button) => button.closest("dialog")?.close());
  on("mousedown", "dialog", (dialog, event) => event.target === dialog && dialog instanceof HTMLDialogElement && dialog.close());
  document.addEventListener("click", (event) => closeMenus(closest(event.target, ".menu")));
  on("input", "[data-draft]", (field) => isField(field) && drafts.set(field.dataset.draft ?? "", field.value));
  on("input", "textarea", (box) => box instanceof HTMLTextAreaElement && fit(box));
  on("error", ".picture", (picture) => picture.replaceWith(make("p", { className: "muted" }, "This image could not be loaded. The Room may no longer keep it.")));
}
