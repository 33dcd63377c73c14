// Files that wait beside the message box: chosen, dropped or pasted.

import { post, randomId } from "./api.js";
import { byId, make } from "./dom.js";
import { apiPath, drafts, placeKey } from "./state.js";
import { toast } from "./toast.js";

/** @typedef {{key: string, name: string, type: string, content: Blob | string}} Staged */

const maxBytes = 768 << 10;
const maxFiles = 3; // as many as a Task's request can name
const imageTypes = ["image/png", "image/jpeg", "image/webp"];
/** @type {Record<string, string | undefined>} */
const textTypes = { md: "text/markdown", csv: "text/csv", json: "application/json", yaml: "text/yaml", yml: "text/yaml" };

/** @type {Map<string, Staged[]>} by place */
const byPlace = new Map();

export const staged = (place = placeKey()) => byPlace.get(place) ?? drafts.get(`files:${place}`, /** @type {Staged[]} */ ([]));

/**
 * Texts outlive a reload, as a draft does. Images are too large to store.
 * @param {string} place
 * @param {Staged[]} files
 */
export function setStaged(place, files) {
  byPlace.set(place, files);
  drafts.set(`files:${place}`, files.filter((file) => typeof file.content === "string"));
  showStaged();
}

export function showStaged() {
  const place = placeKey();
  const chips = staged().map((file) => {
    const remove = make("button", { type: "button", className: "quiet square small", ariaLabel: `Remove ${file.name}` }, "×");
    remove.addEventListener("click", () => {
      setStaged(place, staged(place).filter((other) => other.key !== file.key));
      byId("message").focus();
    });
    const kilobytes = Math.ceil(new Blob([file.content]).size / 1024);
    return make("li", {}, make("span", {}, file.name), make("small", {}, `${kilobytes} KB`), remove);
  });
  byId("staged").replaceChildren(...chips);
}

/** @param {File} file */
export async function stage(file) {
  const place = placeKey();
  try {
    const content = file.type.startsWith("image/") && !file.type.includes("svg") ? await asImage(file) : await asText(file);
    if (staged(place).length >= maxFiles) throw new Error(`A message takes ${maxFiles} files at most.`);
    const extension = file.name.split(".").pop()?.toLowerCase() ?? "";
    const type = content instanceof Blob ? content.type : (textTypes[extension] ?? "text/plain");
    const name = content instanceof Blob && content !== file ? `${file.name.replace(/\.\w+$/, "")}.jpg` : file.name;
    setStaged(place, [...staged(place), { key: randomId(), name, type, content }]);
  } catch (error) {
    toast(`${file.name} was not attached. ${error instanceof Error ? error.message : error}`, "problem");
  }
}

/** @param {File} file */
async function asText(file) {
  if (file.size === 0) throw new Error("It is empty.");
  if (file.size > maxBytes) throw new Error("A file may have 768 KB at most.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes("\0") || (text.includes("\ufffd") && !roundTrips(text, bytes))) throw new Error("A Room takes images, and text in UTF-8 or UTF-16.");
  return text;
}

/**
 * Tells a replacement character in the file from one that stands for a bad byte.
 * @param {string} text
 * @param {Uint8Array} bytes
 */
const roundTrips = (text, bytes) => new TextEncoder().encode(text).length === bytes.length;

/**
 * Shrinks a picture that a Room would refuse, such as a phone's photo.
 * @param {File} file
 * @returns {Promise<Blob>}
 */
async function asImage(file) {
  if (imageTypes.includes(file.type) && file.size <= maxBytes) return file;
  const picture = await createImageBitmap(file).catch(() => Promise.reject(new Error("This browser cannot read it as an image.")));
  return shrink(picture, Math.min(1, 2048 / Math.max(picture.width, picture.height)));
}

/**
 * @param {ImageBitmap} picture
 * @param {number} scale the first to try
 * @returns {Promise<Blob>}
 */
async function shrink(picture, scale) {
  const canvas = new OffscreenCanvas(Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("This browser cannot shrink it.");
  pen.fillStyle = "white"; // JPEG has no transparency
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return blob.size <= maxBytes ? blob : shrink(picture, scale * 0.7);
}

/**
 * Uploads files in order. Trying again repeats none of them.
 * @param {Staged[]} files
 * @param {string} task
 * @param {boolean} alone whether no message follows, so that the last must wake the Task's Agent
 * @returns {Promise<string[]>} their ids
 */
export async function upload([file, ...rest], task, alone) {
  if (!file) return [];
  const query = new URLSearchParams({ fileName: file.name, taskRequestId: task, clientKey: file.key });
  if (alone && task && rest.length === 0) query.set("wake", "1");
  const reply = await post(`${apiPath}/attachments?${query}`, new Blob([file.content], { type: file.type }));
  return [(reply.attachment ?? reply).id, ...(await upload(rest, task, alone))];
}
