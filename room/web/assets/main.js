// The Room's page: wires the modules together and applies each update.

import { announceBlocks, showAttention } from "./attention.js";
import { arm, initCards, prepareCard, rescueResult } from "./cards.js";
import { initChange, rescueDrafts, showChange } from "./change.js";
import { showDeadlines, showTimes } from "./clock.js";
import { initComments } from "./comments.js";
import { initComposer, showComposer } from "./composer.js";
import { initControls, restoreDrafts, showOnline } from "./controls.js";
import { initDiffs, prepareDiffs } from "./diffs.js";
import { byId, setText } from "./dom.js";
import { admit, bar, initGate, offerKey, showGate } from "./gate.js";
import { initKeys } from "./keys.js";
import { Link } from "./link.js";
import { initOptions } from "./options.js";
import { initOutputs, showOutputs } from "./outputs.js";
import { initParts } from "./parts.js";
import { apply } from "./patch.js";
import { arrive, askForPlace, initPlaces, stay } from "./places.js";
import { forgetRoom, rememberRoom } from "./rooms.js";
import { initScroll, mark, restore } from "./scroll.js";
import { placeKey, roomId, state } from "./state.js";
import { clearToasts } from "./toast.js";
import { showStreams } from "./streams.js";
import { initVoice, leaveCall, updateCall } from "./voice.js";

const link = new Link({ opened: askForPlace, updated, lost });

/** @param {import("./types").Update} update */
function updated(update) {
  if (update.gate) {
    turnAway(update.gate);
    return;
  }
  if (update.id === undefined) {
    const bookmark = mark();
    showStreams(update.drafts);
    restore(bookmark, []);
    return;
  }
  if (update.facts && update.facts.build !== document.documentElement.dataset.build) {
    location.reload(); // the server was upgraded; drafts and place are stored
    return;
  }
  const entering = byId("app").hidden;
  const [place, bookmark] = [placeKey(), mark()];
  state.skew = update.now - Date.now();
  state.facts = update.facts ?? state.facts;
  document.body.dataset.role = state.facts.you.role ?? "";
  document.body.dataset.view = state.facts.place.view;
  if (place !== placeKey()) clearToasts();
  admit();
  setOnline(true);
  showComposer();

  /** @type {HTMLElement[]} */
  let fresh = [];
  for (const [region, change] of Object.entries(update.regions ?? {})) {
    const { added, patched } = apply(region, change);
    for (const block of added) prepare(block, true);
    for (const block of patched) prepare(block, false);
    if (region === "feed") fresh = added;
  }
  if (update.regions) showChange();
  showStreams(update.drafts);
  showAttention();
  if (update.facts) {
    rescueResult();
    rescueDrafts();
    rememberRoom();
    showOutputs();
  }
  updateCall();
  if (!arrive(update.id) && place === placeKey() && (update.regions || update.drafts)) {
    restore(bookmark, fresh);
    announceBlocks(fresh);
  }
  if (entering) void offerKey(state.facts.you.name);
}

/**
 * @param {HTMLElement} block
 * @param {boolean} fresh
 */
function prepare(block, fresh) {
  showTimes(block);
  showOnline(block);
  restoreDrafts(block);
  prepareDiffs(block);
  if (block.matches(".card")) prepareCard(block);
  if (fresh && block.matches(".decision")) arm();
  if (fresh && block.matches("dialog[open] .invite")) {
    block.setAttribute("open", "");
    block.scrollIntoView({ block: "nearest" });
  }
}

/** @param {import("./types").Gate} gate */
function turnAway(gate) {
  if (gate.reason === "busy") {
    lost(gate.message); // the socket closes next, and the link tries again
    return;
  }
  // A Room that this page was in may come back with its server, so the link keeps trying.
  if (gate.reason !== "gone" || !state.facts.build) link.close();
  forgetRoom(roomId);
  leaveCall();
  setOnline(false);
  showGate(gate);
}

/** @param {string} [why] */
function lost(why) {
  setOnline(false);
  stay();
  // A probe after waking is usually answered at once, and should not flash a warning.
  setTimeout(() => state.online || setText(byId("offline"), "Offline. Reconnecting… What you see may be out of date, so decisions are paused."), 600);
  if (byId("app").hidden && byId("join").hidden) {
    if (why || !byId("gate-text").textContent) bar("The Room is not answering", `${why ?? "Its server may have stopped."} Trying again…`);
  } else {
    showComposer();
  }
}

/** @param {boolean} online */
function setOnline(online) {
  if (online) setText(byId("offline"), "");
  document.body.dataset.link = online ? "online" : "offline";
  if (state.online === online) return;
  state.online = online;
  showOnline();
}

initGate(() => link.connect());
initPlaces(link);
initScroll();
initControls();
initComposer();
initOptions();
initCards();
initComments();
initDiffs();
initParts();
initChange();
initKeys();
initOutputs();
initVoice();
setInterval(() => document.hidden || showDeadlines(), 1000);
// Opening an invite link while the Room is open changes only the fragment.
addEventListener("hashchange", () => (byId("app").hidden ? link.connect() : offerKey(state.facts.you.name)));

if (roomId) link.connect();
else bar("This link names no Room", "Copy the whole link, including what follows the question mark.");
