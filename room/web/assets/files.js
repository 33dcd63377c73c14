// Files that wait beside the message box: chosen, dropped or pasted.

import { post, randomId } from "./api.js";
import { byId, make } from "./dom.js";
import { apiPath, drafts, placeKey } from "./state.js";
import { toast } from "./toast.js";

/** @typedef {{key: string, name: string, type: string, content: string}} Staged an image's content is base64 */

const maxBytes = 768 << 10;
const maxFiles = 3; // as many as a Task's request can name
const maxImagesShown = 2; // to a model, in one turn
const imageTypes = ["image/png", "image/jpeg", "image/webp"];
/** @type {Record<string, string | undefined>} */
const textTypes = { md: "text/markdown", csv: "text/csv", json: "application/json", yaml: "text/yaml", yml: "text/yaml" };

export const staged = (place = placeKey()) => drafts.get(`files:${place}`, /** @type {Staged[]} */ ([]));

/**
 * Files outlive a reload, as a draft does.
 * @param {string} place
 * @param {Staged[]} files
 */
export function setStaged(place, files) {
  drafts.set(`files:${place}`, files);
  showStaged();
}

const isImage = (/** @type {Staged} */ file) => imageTypes.includes(file.type);

/** @param {Staged} file */
const blobOf = (file) => new Blob([isImage(file) ? Uint8Array.from(atob(file.content), (c) => c.charCodeAt(0)) : file.content], { type: file.type });

/** @param {Blob} blob */
const base64 = async (blob) => btoa(Array.from(new Uint8Array(await blob.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));

export function showStaged() {
  const place = placeKey();
  const files = staged();
  const chips = files.map((file) => {
    const remove = make("button", { type: "button", className: "quiet square small", ariaLabel: `Remove ${file.name}` }, "×");
    remove.addEventListener("click", () => {
      setStaged(place, staged(place).filter((other) => other.key !== file.key));
      byId("message").focus();
    });
    const kilobytes = Math.ceil(blobOf(file).size / 1024);
    return make("li", {}, make("span", {}, file.name), make("small", {}, `${kilobytes} KB`), remove);
  });
  if (files.filter(isImage).length > maxImagesShown) {
    chips.push(make("li", { className: "aside", role: "status" }, `An Agent's model is shown only ${maxImagesShown} images at a time. Send the others in another message.`));
  }
  byId("staged").replaceChildren(...chips);
}

/** @param {File} file */
export async function stage(file) {
  const place = placeKey();
  try {
    const image = file.type.startsWith("image/") && !file.type.includes("svg") ? await asImage(file) : undefined;
    const content = await (image ? base64(image) : asText(file));
    if (staged(place).length >= maxFiles) throw new Error(`A message takes ${maxFiles} files at most.`);
    const extension = file.name.split(".").pop()?.toLowerCase() ?? "";
    const type = image?.type ?? textTypes[extension] ?? "text/plain";
    const name = image && image !== file ? `${file.name.replace(/\.\w+$/, "")}.jpg` : file.name;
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
 * Uploads the files of a frame in order. Trying again repeats none of them.
 * @param {Staged[]} files
 * @param {import("./types").Frame} frame with a requestId if it starts a Task
 * @param {boolean} alone whether the frame is not sent, so that the last file must wake the Task's Agent
 * @returns {Promise<string[]>} their ids
 */
export async function upload([file, ...rest], frame, alone) {
  if (!file) return [];
  const task = frame.requestId ?? frame.taskRequestId ?? "";
  const query = new URLSearchParams({ fileName: file.name, taskRequestId: task, clientKey: `${frame.clientKey}.${rest.length}` });
  if (frame.requestId) query.set("ahead", "1");
  if (alone && task && rest.length === 0) query.set("wake", "1");
  const { attachment } = await post(`${apiPath}/attachments?${query}`, blobOf(file));
  return [attachment.id, ...(await upload(rest, frame, alone))];
}
