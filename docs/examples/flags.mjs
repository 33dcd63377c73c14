// An Adapter that switches the feature flags in a JSON file, such as
// {"newCheckout": false, "darkMode": true}.
//
//   free4chat-agent capability adapter register --name flags --exec node --arg flags.mjs --arg flags.json
//
// The Room sees and changes only the keys that are already true or false. The
// file's other values stay on this machine.

import { chmodSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [, , file] = process.argv;
if (!file) {
  console.error("usage: flags.mjs FILE.json");
  process.exit(2);
}

/** An App takes no longer array. */
const maxFlags = 32;

const descriptor = {
  capabilityId: "flags",
  title: "Feature flags",
  version: "1",
  observe: true,
  actions: [{ name: "set", title: "Switch a flag on or off", input: { type: "object", properties: { name: "string", on: "boolean" }, required: ["name", "on"] } }],
};

/** @typedef {{name: string, on: boolean, at: number}} Flag at is where its value starts in the file */

/**
 * Finds the flags among the file's own bytes. Parsing it and writing it back
 * would change its layout, and round its long numbers.
 * @param {Buffer} bytes
 * @returns {Flag[]}
 */
function flagsOf(bytes) {
  JSON.parse(bytes.toString().replace(/^\uFEFF/, "")); // throws if it is not JSON
  /** @type {Map<string, Flag>} */
  const flags = new Map();
  let depth = 0;
  // In Latin-1 each character is one byte.
  for (const { 0: token, 1: key, 2: colon, 3: value, index } of bytes.toString("latin1").matchAll(/("(?:[^"\\]|\\.)*")(\s*:\s*(true|false)?)?|[{}[\]]/g)) {
    if (!key) depth += "{[".includes(token) ? 1 : -1;
    if (!colon || depth !== 1) continue;
    const name = JSON.parse(Buffer.from(key, "latin1").toString());
    if (value) flags.set(name, { name, on: value === "true", at: index + token.length - value.length });
    else flags.delete(name); // of two values for a key, the last counts
  }
  return [...flags.values()];
}

/**
 * Replaces the file in one step, so that its reader never sees half of it.
 * @param {Buffer} bytes
 */
function write(bytes) {
  const target = realpathSync(file);
  const draft = `${target}.${process.pid}.tmp`;
  writeFileSync(draft, bytes, { mode: 0o600 });
  chmodSync(draft, statSync(target).mode);
  renameSync(draft, target);
}

/**
 * Names are values here, not keys, since a Room refuses a key such as "newPaymentMethod".
 * @param {Flag[]} flags
 */
const state = (flags) => ({ flags: flags.slice(0, maxFlags).map(({ name, on }) => ({ name, on })), more: flags.length > maxFlags });

/** @param {{method: string, action: string, args: {name: string, on: boolean}}} request */
function answer({ method, action, args }) {
  if (method === "list") return { result: [descriptor] };
  if (method === "describe") return { result: descriptor };
  if (method === "invoke" && action !== "set") return { error: { code: "unsupported_action" } };
  try {
    const bytes = readFileSync(file);
    const flags = flagsOf(bytes);
    if (method === "invoke") {
      const flag = flags.find(({ name }) => name === args.name);
      if (!flag) return { error: { code: "invalid_args" } };
      write(Buffer.concat([bytes.subarray(0, flag.at), Buffer.from(String(args.on)), bytes.subarray(flag.at + String(flag.on).length)]));
      flag.on = args.on;
    }
    return { result: state(flags) };
  } catch (error) {
    console.error(String(error));
    return { error: { code: "unavailable" } };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify({ protocolVersion: 1, id: request.id, ...answer(request) }));
}
