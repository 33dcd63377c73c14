// Calls to the server's Human API.

import { apiPath } from "./state.js";

/** The server's considered no. After any other error, a call may or may not have worked. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} url
 * @param {Blob | object} body
 * @param {"POST" | "PUT"} [method]
 * @returns {Promise<any>}
 */
export async function post(url, body, method = "POST") {
  const isFile = body instanceof Blob;
  const response = await fetch(url, {
    method,
    headers: { "Content-Type": isFile ? body.type : "application/json" },
    body: isFile ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(isFile ? 120_000 : 30_000),
  });
  if (response.ok) return response.json();
  const reply = await response.json().catch(() => ({}));
  if (reply.error) throw new Refusal(reply.error, reply.message ?? reply.error);
  if (response.status < 500) throw new Refusal("", `The request was refused with status ${response.status}.`);
  throw new Error(`status ${response.status}`); // from a proxy, which cannot know what became of it
}

/**
 * @param {import("./types").Frame} frame
 * @returns {Promise<import("./types").FrameResult>}
 */
export const sendFrame = (frame) => post(`${apiPath}/frames`, { clientKey: randomId(), ...frame });

/** crypto.randomUUID is missing over plain HTTP, as on a home network. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Refusal ? error.message : "The server did not answer. Check your connection, then see whether it went through.";
}
