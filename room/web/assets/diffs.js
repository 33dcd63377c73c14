// Diffs: loading them, their layout, and moving through their lines.

import { action, all, closest, find, make, on, parse } from "./dom.js";
import { preferences } from "./state.js";

const wide = matchMedia("(width >= 1280px)");
const page = document.documentElement;

/** @param {string} url */
async function fetchBlock(url) {
  const response = await fetch(url).catch(() => undefined);
  if (!response || response.status >= 500) throw new Error("This could not be loaded. Close it and open it again to retry.");
  if (!response.ok) throw new Error(await response.text());
  return parse(await response.text());
}

/** @param {HTMLElement} holder with data-src, that has come into view */
export async function load(holder) {
  if (holder.firstElementChild && !holder.querySelector(":scope > .loading")) return;
  const status = make("p", { className: "loading", role: "status" }, "Loading…");
  holder.replaceChildren(status);
  try {
    holder.replaceChildren(await fetchBlock(holder.dataset.src ?? ""));
    prepareDiffs(holder);
    holder.dispatchEvent(new Event("loaded", { bubbles: true }));
  } catch (error) {
    status.textContent = error instanceof Error ? error.message : String(error);
  }
}

/** @param {HTMLElement} root */
export function prepareDiffs(root) {
  if (page.hasAttribute("data-split")) mirrorContext(root);
  for (const diffs of all(".diffs[data-pale]", root)) {
    diffs.removeAttribute("data-pale");
    colour(diffs).catch(() => {}); // the text is all there without it
  }
}

/**
 * A long diff comes with little colour, to be quick. This fetches the rest.
 * @param {HTMLElement} diffs
 */
async function colour(diffs) {
  const coloured = (await fetchBlock(`${closest(diffs, "[data-src]")?.dataset.src}?colour`)).querySelectorAll(".row");
  await released(diffs);
  const rows = diffs.querySelectorAll(".row");
  if (rows.length !== coloured.length) return;
  rows.forEach((row, i) => row.replaceChildren(...(coloured[i]?.childNodes ?? [])));
  prepareDiffs(diffs);
}

/**
 * Waits out a press. One on a node that is then replaced makes no click.
 * @param {HTMLElement} element
 * @returns {Promise<unknown>}
 */
const released = async (element) => element.matches(":active") && new Promise(requestAnimationFrame).then(() => released(element));

/**
 * Side by side, an unchanged line shows twice. Changed ones need only CSS.
 * @param {HTMLElement} root
 */
function mirrorContext(root) {
  for (const text of root.querySelectorAll(".two-sided .row > code:only-child")) {
    const twin = /** @type {Element} */ (text.cloneNode(true));
    twin.setAttribute("aria-hidden", "true");
    text.after(twin);
  }
}

function layOut() {
  page.toggleAttribute("data-split", wide.matches && !preferences.get("unified", false));
  prepareDiffs(document.body);
}

/**
 * Moves the focus by lines. A diff is one stop for Tab, however long it is.
 * @param {HTMLElement} rows
 * @param {KeyboardEvent} event
 */
function step(rows, event) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by || closest(event.target, ".comment") || event.altKey || event.metaKey) return;
  const stops = all(".fold[open] > .row, :not(.fold) > .row, summary", rows);
  const next = stops[stops.findIndex((stop) => stop === event.target) + by];
  if (!next) return;
  event.preventDefault();
  if (next.matches(".row")) next.tabIndex = -1;
  next.focus();
}

/**
 * @param {HTMLElement} file
 * @param {boolean} folded
 */
export function fold(file, folded) {
  const button = find('[data-do="fold-file"]', HTMLElement, file);
  button.ariaExpanded = String(!file.toggleAttribute("data-folded", folded));
  button.scrollIntoView({ block: "nearest" });
}

export function initDiffs() {
  layOut();
  wide.addEventListener("change", layOut);
  action("layout", () => {
    preferences.set("unified", page.hasAttribute("data-split"));
    layOut();
  });
  action("fold-file", (button) => {
    const file = closest(button, ".file");
    if (file) fold(file, !file.hasAttribute("data-folded"));
  });
  action("go-to-file", (button) => {
    const file = closest(button, ".diffs")?.querySelectorAll(".file")[Number(button.dataset.index)];
    file?.scrollIntoView();
    file?.querySelector("button")?.focus({ preventScroll: true });
  });
  on("toggle", "details[open]", (details, event) => event.target === details && Promise.all(all(":scope > [data-src]", details).map(load)));
  on("keydown", ".rows", step);
}
