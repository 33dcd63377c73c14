// Deciding approvals and answering questions.

import { discardReview, restoreComments, reviewOf, spell } from "./comments.js";
import { addToDraft } from "./composer.js";
import { perform, sendingFrom } from "./controls.js";
import { action, all, closest, composing, find, on, touch } from "./dom.js";
import { watchParts } from "./parts.js";
import { restore } from "./scroll.js";
import { drafts, state } from "./state.js";
import { toast } from "./toast.js";

const armingTime = 800;
let armings = 0;

/** @param {HTMLElement} card one that has appeared or changed */
export function prepareCard(card) {
  watchParts(card);
  if (card.dataset.state === "open") restoreComments(card);
  else if (!card.hasAttribute("data-busy")) rescue(card);
  arm();
}

/**
 * Makes the open cards and a Change's buttons ignore clicks and keys for a moment.
 * When one comes or goes the others move, and a press may have been meant for what was there.
 */
export function arm() {
  for (const card of all('#feed > .card[data-state="open"], .decision')) card.toggleAttribute("data-arming", true);
  const mine = ++armings;
  const ready = () => mine === armings && all("[data-arming]").forEach((card) => card.removeAttribute("data-arming"));
  // Counted from the next paint, which a long diff or a hidden tab delays.
  requestAnimationFrame(() => setTimeout(() => setTimeout(ready, armingTime)));
}

/**
 * Moves words that can no longer go with the card into the message box.
 * @param {HTMLElement} card
 */
function rescue(card) {
  if (card.matches(':is([data-state="changes"], [data-state="rejected"]):has(.verdict[data-yours])')) discardReview(card); // they went with that
  const given = new Set(all(".answers bdi", card).map((part) => part.textContent)); // perhaps from another tab
  const answers = drafts.take(`answer:${card.dataset.request}:`).filter((typed) => !given.has(typed.trim()));
  const text = [spell(reviewOf(card)), ...answers].filter(Boolean).join("\n\n");
  if (!text) return;
  addToDraft(text);
  discardReview(card);
  toast("What you wrote on the card was not sent. It is in the message box.");
}

/**
 * @param {HTMLElement} card
 * @param {import("./types").Frame} frame
 */
async function settle(card, frame) {
  if (card.hasAttribute("data-arming")) return;
  if (await perform(card, frame)) {
    if (frame.type === "request-changes") discardReview(card);
    card.querySelector(".card-diff")?.removeAttribute("open");
    if (document.activeElement === document.body || card.contains(document.activeElement)) card.focus({ preventScroll: true });
    restore(undefined, all(".card").filter((other) => other !== card));
  }
  prepareCard(card);
}

/**
 * @param {HTMLElement} card
 * @returns {import("./types").Frame | undefined} nothing if nothing is written on the card
 */
function reviewFrame(card) {
  const { text, comments } = reviewOf(card);
  return text || comments.length > 0 ? { type: "request-changes", requestId: card.dataset.request, text, comments } : undefined;
}

/**
 * Chooses an option. What is written on the card goes with one that rejects.
 * @param {HTMLElement} card
 * @param {HTMLElement} button
 */
async function choose(card, button) {
  const review = button.dataset.decide?.startsWith("reject") && reviewFrame(card);
  await settle(card, { ...JSON.parse(button.dataset.frame ?? ""), ...review });
}

/** @param {HTMLElement} card */
async function requestChanges(card) {
  const review = reviewFrame(card);
  if (review) {
    await settle(card, review);
    return;
  }
  find(".remark", HTMLElement, card).toggleAttribute("data-shown", true);
  find(".remark textarea", HTMLElement, card).focus();
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement} form
 */
async function answer(card, form) {
  const answers = new Map();
  for (const field of all("[data-field]", form)) {
    const given = all("textarea, input[type=number], input:checked", field).map((input) => /** @type {HTMLInputElement} */ (input).value.trim());
    if (given.some(Boolean)) answers.set(field.dataset.field, given);
  }
  await settle(card, { type: "question-response", requestId: card.dataset.request, answers: Object.fromEntries(answers) });
}

/**
 * @param {(card: HTMLElement, element: HTMLElement) => unknown} handle
 * @returns {(element: HTMLElement) => void}
 */
const withCard = (handle) => (element) => {
  const card = closest(element, ".card");
  if (card) handle(card, element);
};

/** Does the same for a result, once the request that it answers has ended. */
export function rescueResult() {
  const { task } = state.facts.place;
  if (!task || all(".respond").length > 0 || sendingFrom(".respond")) return;
  for (const text of drafts.take(`result:${task}`)) addToDraft(text);
}

export function initCards() {
  on("click", "[data-decide][data-frame]", withCard(choose));
  action("request-changes", withCard(requestChanges));
  action("share-comments", withCard((card) => {
    addToDraft(spell(reviewOf(card)));
    discardReview(card);
    find("#message", HTMLElement).focus();
  }));
  on("submit", "form.answer", (form, event) => {
    event.preventDefault();
    withCard(answer)(form);
  });
  on("keydown", "form.answer textarea", (box, event) => {
    if (event.key !== "Enter" || event.shiftKey || composing(event) || touch()) return;
    event.preventDefault();
    box.closest("form")?.requestSubmit();
  });
  // A suggestion only fills the box, so that it can be read and changed first.
  action("suggestion", (button) => {
    const box = find("textarea", HTMLTextAreaElement, button.closest("fieldset") ?? button);
    box.value = button.dataset.text ?? "";
    box.dispatchEvent(new Event("input", { bubbles: true }));
    if (!touch()) box.focus();
  });
}
