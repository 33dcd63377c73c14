// Passing words to the person, on the screen or for a screen reader.

import { byId, make } from "./dom.js";

/**
 * @param {string} text
 * @param {"note" | "problem"} [kind]
 */
export function toast(text, kind = "note") {
  // A modal dialog covers, and silences, the rest of the page.
  const holder = document.querySelector("dialog[open] .dialog-status") ?? byId("toasts");
  const note = make("span", { className: `toast ${kind}` }, text);
  note.addEventListener("click", () => note.remove());
  holder.replaceChildren(note);
  setTimeout(() => note.remove(), kind === "problem" ? 15_000 : 7000);
}

/** A toast is about the place where it was shown. */
export const clearToasts = () => byId("toasts").replaceChildren();

/** @param {string} text */
export function announce(text) {
  const line = make("p", {}, text);
  byId("announcer").append(line);
  setTimeout(() => line.remove(), 5000);
}
