// The Rooms that this browser has a seat in, newest first. It holds no key.

import { preferences, roomId, state } from "./state.js";

const limit = 20;

export const knownRooms = () => preferences.get("rooms", /** @type {{id: string, name: string, role: string}[]} */ ([]));

const others = (/** @type {string} */ id) => knownRooms().filter((room) => room.id !== id);

/** @param {string} id */
export const forgetRoom = (id) => preferences.set("rooms", others(id));

export function rememberRoom() {
  const { project, you } = state.facts;
  const name = project ? `${project} (${roomId})` : roomId;
  preferences.set("rooms", [{ id: roomId, name, role: you.role ?? "" }, ...others(roomId)].slice(0, limit));
}
