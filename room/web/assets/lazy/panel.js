// The panel beside the conversation: a tab for the Task's Live View, one for its
// Generated App, and one for each Room App that this tab has open.

import { AppHost } from "./app-host.js";
import { LiveView } from "./live-view.js";
import { byId, make, setText } from "../dom.js";
import { setDrawer } from "../places.js";
import { bookmarks, state } from "../state.js";

const maxRoomApps = 2;

/**
 * @typedef {object} Offer something that the panel should have
 * @property {string} key
 * @property {number} [revision] a new one replaces the content
 * @property {import("../types").Frame} [removal] takes it from the Room
 * @property {string} title
 * @property {string} origin where it comes from, in words
 * @property {() => LiveView | AppHost} open
 */

/** @type {Map<string, {offer: Offer, tab: HTMLButtonElement, content: LiveView | AppHost}>} */
const panes = new Map();
/** @type {Map<string, LiveView>} by Task, so that what a person entered is there when they come back */
const views = new Map();
let selected = "";

/**
 * @param {string} icon
 * @param {string} label
 * @param {() => void} press
 */
function tool(icon, label, press) {
  const svg = "http://www.w3.org/2000/svg";
  const [picture, use] = [document.createElementNS(svg, "svg"), document.createElementNS(svg, "use")];
  picture.classList.add("icon");
  use.setAttribute("href", `#i-${icon}`);
  picture.append(use);
  const button = make("button", { type: "button", className: "quiet square small", title: label, ariaLabel: label }, picture);
  button.addEventListener("click", press);
  return button;
}

const tabs = make("div", { className: "panel-tabs", role: "group", ariaLabel: "Show" });
const closer = tool("cross", "Close this App", () => keepOpen(roomApps().filter((id) => id !== selected)));
const remover = make("button", { type: "button", className: "quiet small", title: "Remove this for everyone" }, "Remove");
remover.toggleAttribute("data-twice", true);
const folder = tool("more", "Show or hide the panel", () => fold(!body.hidden));
const origin = make("p", { className: "panel-origin" });
const body = make("div", { className: "panel-body" }, origin);
const panel = make("aside", { id: "panel", ariaLabel: "Apps", hidden: true }, make("header", {}, tabs, remover, closer, folder), body);
byId("scroller").before(panel);

/** @returns {string[]} the open Room Apps, oldest first */
const roomApps = () => bookmarks.get("apps", []);

/** @param {string[]} ids */
function keepOpen(ids) {
  bookmarks.set("apps", ids.slice(-maxRoomApps));
  show();
}

/** @param {string} id */
export function openRoomApp(id) {
  setDrawer(false);
  keepOpen([...roomApps().filter((other) => other !== id), id]);
  select(id);
  fold(false);
  panes.get(id)?.tab.focus();
}

/** @returns {Offer[]} */
function offers() {
  const { view, app, catalog } = state.facts.outputs;
  /** @type {Offer[]} */
  const list = catalog
    .filter((entry) => roomApps().includes(entry.appInstanceId))
    .map((entry) => ({ key: entry.appInstanceId, title: entry.title, origin: "A Room App. Agents can use it while it is open.", open: () => new AppHost(entry) }));
  if (view) {
    const content = views.get(view.taskRequestId) ?? new LiveView();
    views.set(view.taskRequestId, content);
    content.show(view);
    const removal = { type: "live-view-remove", taskRequestId: view.taskRequestId };
    list.push({ key: `view/${view.taskRequestId}`, removal, title: "Live View", origin: "Made by the Agent. What you change here, only you see.", open: () => content });
  }
  if (app) {
    const { appInstanceId: key, bundleRevision: revision } = app;
    const removal = { type: "generated-app-remove", appInstanceId: key };
    list.push({ key, revision, removal, title: app.title, origin: "Made by the Agent. Enter no passwords or keys.", open: () => new AppHost(app) });
  }
  return list;
}

/** Brings the panel in line with the place. Whatever is new comes to the front, unless the person is busy there. */
export function show() {
  const wanted = offers();
  for (const [key, { offer: shown, tab, content }] of panes) {
    if (wanted.some((offer) => offer.key === key && offer.revision === shown.revision)) continue;
    if (content instanceof AppHost) content.close();
    content.element.remove();
    tab.remove();
    panes.delete(key);
  }
  for (const offer of wanted.filter(({ key }) => !panes.has(key))) {
    const [tab, content] = [make("button", { type: "button", className: "quiet small" }, make("bdi", {}, offer.title)), offer.open()];
    tab.addEventListener("click", () => {
      select(offer.key);
      fold(false);
    });
    tabs.append(tab);
    origin.before(content.element);
    panes.set(offer.key, { offer, tab, content });
    if (!body.contains(document.activeElement)) selected = offer.key;
  }
  panel.hidden = panes.size === 0;
  select(panes.has(selected) ? selected : (wanted.at(-1)?.key ?? ""));
  fold(body.hidden);
}

/** @param {string} key */
function select(key) {
  selected = key;
  for (const [each, { offer, tab, content }] of panes) {
    content.element.hidden = each !== key;
    tab.ariaPressed = String(each === key);
    if (each === key) setText(origin, offer.origin);
  }
  const removal = panes.get(key)?.offer.removal;
  remover.hidden = !removal || !state.facts.outputs.removable;
  remover.dataset.frame = JSON.stringify(removal ?? {});
  closer.hidden = !roomApps().includes(key);
}

/** @param {boolean} folded a hidden App keeps running */
function fold(folded) {
  body.hidden = folded;
  folder.ariaExpanded = String(!folded);
  byId("main").toggleAttribute("data-panel", !folded && !panel.hidden);
}
