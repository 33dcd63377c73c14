// Whom a message addresses, and completion of @names and /commands.

import { byId, find, make } from "./dom.js";
import { state } from "./state.js";

/** @typedef {import("./types").Person} Person */

const box = find("#message", HTMLTextAreaElement);
const list = byId("completions");

/** @type {{insert: string, from: number}[]} */
let offers = [];
let chosen = 0;

/**
 * Returns those whom text mentions outside code, or the one Agent whose
 * command it starts with.
 * @param {string} text
 * @returns {Person[]}
 */
export function addressees(text) {
  const { people, composer } = state.facts;
  let rest = text.replace(/```[^]*?(```|$)|`[^`\n]*`/g, " ");
  const named = [];
  const longestFirst = people.toSorted((a, b) => b.name.length - a.name.length);
  for (const person of longestFirst) {
    const name = person.name.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const without = rest.replace(new RegExp(`(?<![\\p{L}\\p{N}])@${name}(?![\\p{L}\\p{N}_])`, "giu"), " ");
    if (without !== rest) named.push(person);
    rest = without;
  }
  if (named.length > 0 || composer.agent) return named;
  const offering = people.filter((person) => person.commands?.some((command) => text.trim().split(/\s/)[0] === `/${command.name}`));
  return offering.length === 1 ? offering : [];
}

/** Offers what could complete the word before the caret. */
export function complete() {
  const { people, composer, place } = state.facts;
  const before = box.value.slice(0, box.selectionStart);
  const mention = /(?:^|\s)@([^@\n]{0,32})$/.exec(before.slice(-40))?.[1];
  /** @type {{insert: string, from: number, note: string}[]} */
  let found = [];
  if (/^\/\S*$/.test(before)) {
    found = people
      .filter((person) => !composer.agent || person.id === composer.agent)
      .flatMap((person) => person.commands ?? [])
      .filter((command) => command.name.startsWith(before.slice(1)))
      .map((command) => ({ insert: `/${command.name}`, from: 0, note: [command.hint, command.description].filter(Boolean).join(" · ") }));
  } else if (mention !== undefined && place.view !== "new") {
    found = people
      .filter((person) => person.name.toLowerCase().startsWith(mention.toLowerCase()))
      .map((person) => ({ insert: `@${person.name}`, from: before.length - mention.length - 1, note: person.note ?? person.role ?? person.kind }));
  }
  offers = found;
  list.replaceChildren(
    ...found.map((offer, i) => {
      const item = make("li", { id: `completion-${i}`, role: "option" }, make("b", {}, offer.insert), make("small", {}, offer.note));
      item.addEventListener("click", () => {
        box.setRangeText(`${offer.insert} `, offer.from, box.selectionStart, "end");
        box.dispatchEvent(new Event("input", { bubbles: true }));
      });
      return item;
    }),
  );
  choose(0);
}

export function dismiss() {
  offers = [];
  choose(0);
}

/** @param {number} index */
function choose(index) {
  chosen = index;
  list.hidden = offers.length === 0;
  if (list.hidden) {
    box.removeAttribute("aria-activedescendant");
    return;
  }
  box.setAttribute("aria-activedescendant", `completion-${chosen}`);
  Array.from(list.children).forEach((item, i) => item.setAttribute("aria-selected", String(i === chosen)));
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

/**
 * Gives the open list a key of the message box.
 * @param {KeyboardEvent} event
 * @returns {boolean} whether the list used it
 */
export function completionKey({ key }) {
  const offer = offers[chosen];
  if (!offer) return false;
  if (key === "Enter" && box.value.slice(offer.from) === offer.insert) return false; // typed in full already
  if (key === "ArrowDown" || key === "ArrowUp") choose((chosen + (key === "ArrowUp" ? offers.length - 1 : 1)) % offers.length);
  else if (key === "Enter" || key === "Tab") byId(`completion-${chosen}`).click();
  else if (key === "Escape") dismiss();
  else return false;
  return true;
}
