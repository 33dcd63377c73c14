// What stands before the Room: the form for a name, or the reason there is none.

import { Refusal, explain, post } from "./api.js";
import { byId, find } from "./dom.js";
import { apiPath, preferences } from "./state.js";

const form = find("#join", HTMLFormElement);
const name = find("input", HTMLInputElement, form);
// An installed page has no address bar, and on iOS links open in Safari instead.
const paste = find("#paste", HTMLFormElement);
const problem = find(".problem", HTMLElement, form);

const linkKey = () => new URLSearchParams(location.hash.slice(1)).get("key") ?? "";

/**
 * @param {string} title
 * @param {string} text
 */
export function bar(title, text) {
  byId("gate-title").textContent = document.title = title;
  byId("gate-text").textContent = text;
  form.hidden = paste.hidden = byId("app").hidden = true;
  byId("gate").hidden = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

export function admit() {
  byId("gate").hidden = true;
  byId("app").hidden = false;
}

/** @param {import("./types").Gate} gate */
export function showGate(gate) {
  if (gate.reason === "gone") {
    bar("This Room is not here", "It has closed, or the link is incomplete. Ask for a new link.");
  } else if (gate.reason === "removed" && !linkKey()) {
    bar("You were removed from this Room", "Only a new invite link from its owner can let you in again.");
  } else if (gate.owned && !linkKey()) {
    bar("You need an invite link", "This address alone lets nobody in. Ask the Room's owner for a link, and open all of it.");
  } else {
    bar("Join the Room", "Your name is shown beside what you write and what you decide.");
    form.hidden = false;
    name.value ||= preferences.get("name", "");
    name.focus();
  }
  paste.hidden = gate.reason === "gone" || !form.hidden;
}

/**
 * Takes a seat with the link's key, then takes the key out of the address, so
 * that a copied address gives nobody this person's role.
 * @param {string} as
 */
async function enter(as) {
  await post(`${apiPath}/humans`, { name: as, key: linkKey() });
  dropKey();
}

const dropKey = () => history.replaceState(null, "", location.pathname + location.search);

/**
 * Offers the link's key for someone who is in already: it may carry a stronger role.
 * @param {string} as
 */
export async function offerKey(as) {
  if (!linkKey()) return;
  try {
    await enter(as);
  } catch (error) {
    if (error instanceof Refusal) dropKey(); // a spent link takes nothing from a seat
  }
}

/** @param {() => void} entered */
export function initGate(entered) {
  paste.addEventListener("submit", (event) => {
    event.preventDefault();
    const { search, hash } = new URL(find("input", HTMLInputElement, paste).value);
    paste.reset();
    location.assign(location.pathname + search + hash);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    problem.textContent = "";
    try {
      await enter(name.value.trim());
      preferences.set("name", name.value.trim());
      entered();
    } catch (error) {
      problem.textContent = explain(error);
      paste.hidden = !(error instanceof Refusal && error.code === "invalid_key");
    }
    form.ariaBusy = null;
  });
}
