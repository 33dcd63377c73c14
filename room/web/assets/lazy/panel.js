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
const folder = tool("more", "Show or hide the panel", () => fold(!body.hidden));
const origin = make("p", { className: "panel-origin" });
const body = make("div", { className: "panel-body" }, origin);
const panel = make("aside", { id: "panel", ariaLabel: "Apps", hidden: true }, make("header", {}, tabs, closer, folder), body);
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
    list.push({ key: `view/${view.taskRequestId}`, title: "Live View", origin: "Made by the Agent. What you change here, only you see.", open: () => content });
  }
  if (app) {
    const key = `${app.appInstanceId}/${app.bundleRevision}`;
    list.push({ key, title: app.title, origin: "Made by the Agent. Enter no passwords or keys.", open: () => new AppHost(app) });
  }
  return list;
}

/** Brings the panel in line with the place. Whatever is new comes to the front. */
export function show() {
  const wanted = offers();
  for (const [key, { tab, content }] of panes) {
    if (wanted.some((offer) => offer.key === key)) continue;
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
    selected = offer.key;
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
  closer.hidden = !roomApps().includes(key);
}

/** @param {boolean} folded a hidden App keeps running */
function fold(folded) {
  body.hidden = folded;
  folder.ariaExpanded = String(!folded);
  byId("main").toggleAttribute("data-panel", !folded && !panel.hidden);
}
