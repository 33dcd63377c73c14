// An Adapter that switches the feature flags in a JSON file, such as
// {"newCheckout": false, "darkMode": true}.
//
//   free4chat-agent capability adapter register --name flags --exec node --arg flags.mjs --arg flags.json
//
// The Room sees and changes only the keys that are already true or false. The
// file's other values stay on this machine.

import { readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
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

/** @returns {Record<string, unknown>} */
const read = () => JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));

/**
 * Replaces the file in one step, so that its reader never sees half of it.
 * @param {Record<string, unknown>} settings
 */
function write(settings) {
  const target = realpathSync(file);
  const draft = `${target}.${process.pid}.tmp`;
  writeFileSync(draft, `${JSON.stringify(settings, null, 2)}\n`, { mode: statSync(target).mode });
  renameSync(draft, target);
}

/**
 * Names are values here, not keys, since a Room refuses a key such as "newPaymentMethod".
 * @param {Record<string, unknown>} settings
 */
function state(settings) {
  const flags = Object.entries(settings).flatMap(([name, on]) => (typeof on === "boolean" ? [{ name, on }] : []));
  return { flags: flags.slice(0, maxFlags), more: flags.length > maxFlags };
}

/** @param {{method: string, args: {name: string, on: boolean}}} request */
function answer({ method, args }) {
  if (method === "list") return { result: [descriptor] };
  if (method === "describe") return { result: descriptor };
  try {
    const settings = read();
    if (method === "invoke") {
      if (typeof settings[args.name] !== "boolean") return { error: { code: "invalid_args" } };
      settings[args.name] = args.on;
      write(settings);
    }
    return { result: state(settings) };
  } catch (error) {
    console.error(String(error));
    return { error: { code: "unavailable" } };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify({ protocolVersion: 1, id: request.id, ...answer(request) }));
}
