// This page's data session, with one lane to each Agent that an open App may call.
//
// A person has one such session, so a second tab takes it from the first. A lost
// session is therefore opened again only when it is needed, or the tabs would fight.

import { sendFrame } from "../api.js";
import { state } from "../state.js";
import { Peer } from "./peer.js";

/**
 * @typedef {object} User
 * @property {import("./capabilities").Access} [access]
 * @property {(message: any) => void} hear gets every message from its Agent
 */

const transport = "participant-direct-reliable";
const retryAfter = [100, 500, 2000];
const restAfterFailure = 30_000;

/** @type {Set<User>} */
const users = new Set();
/** @type {Map<string, {sessionId: string, channel?: RTCDataChannel}>} by Agent */
const lanes = new Map();
/** @type {Peer | undefined} */
let peer;
let opening = false;
let restsUntil = 0;

/**
 * Keeps a lane for user while its access allows one. Call it after each change of that.
 * @param {User} user
 * @param {boolean} needed whether to open a session if there is none
 */
export function follow(user, needed) {
  if (user.access?.media) users.add(user);
  else users.delete(user);
  if (needed && users.size > 0 && !peer) void openSession();
  review();
}

/**
 * Returns the lane to an Agent, if it is open.
 * @param {string} agentId
 */
export function laneTo(agentId) {
  const channel = lanes.get(agentId)?.channel;
  return channel?.readyState === "open" ? channel : undefined;
}

async function openSession() {
  if (opening || Date.now() < restsUntil) return;
  opening = true;
  let opened;
  try {
    opened = await Peer.open({ purpose: "participant-reliable", lost: closeSession });
    await sendFrame({ type: "datachannel-ready", appDataChannelReady: true });
    peer = opened;
  } catch {
    opened?.close();
    restsUntil = Date.now() + restAfterFailure;
  }
  opening = false;
  review();
}

function closeSession() {
  peer?.close();
  peer = undefined;
  lanes.clear();
}

function review() {
  if (users.size === 0) closeSession();
  const offered = new Map([...users].map(({ access }) => [access?.agent.participantId ?? "", access?.laneSessionId]));
  for (const [agentId, lane] of lanes) {
    if (offered.get(agentId) === lane.sessionId) continue;
    lanes.delete(agentId);
    lane.channel?.close();
  }
  for (const [agentId, sessionId] of offered) if (peer && sessionId && !lanes.has(agentId)) void keepLane(peer, agentId, sessionId);
}

/**
 * Subscribes to a lane, and a few times more if it is lost, while it is wanted.
 * @param {Peer} session
 * @param {string} agentId
 * @param {string} sessionId
 */
async function keepLane(session, agentId, sessionId) {
  /** @type {{sessionId: string, channel?: RTCDataChannel}} */
  const lane = { sessionId };
  const wanted = () => lanes.get(agentId) === lane;
  lanes.set(agentId, lane);
  const dataChannelName = `${transport}-${agentId.length}-${agentId}-${state.facts.you.id}`;

  const attempt = async (/** @type {number} */ failures) => {
    if (!wanted()) return;
    try {
      const channel = await session.channel({ location: "remote", sessionId, peerParticipantId: agentId, dataChannelName, ordered: true, waitForAck: true, canReply: true }, transport);
      lane.channel = channel;
      channel.addEventListener("message", ({ data }) => deliver(agentId, data));
      if (!wanted()) channel.close();
      await new Promise((resolve) => channel.addEventListener("close", resolve));
    } catch {
      // The Agent may be between two sessions.
    }
    if (failures < retryAfter.length) setTimeout(attempt, retryAfter[failures], failures + 1);
    else if (wanted()) lanes.delete(agentId);
  };
  await attempt(0);
}

/**
 * @param {string} agentId
 * @param {unknown} data
 */
function deliver(agentId, data) {
  let message;
  try {
    message = JSON.parse(typeof data === "string" ? data : "");
  } catch {
    return;
  }
  for (const user of users) if (user.access?.agent.participantId === agentId) user.hear(message);
}
