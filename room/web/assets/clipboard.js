// The Copy buttons.

import { closest } from "./dom.js";

/**
 * Returns a node's text, with the characters that were spelled out put back.
 * @param {Node} node
 * @returns {string}
 */
function original(node) {
  if (!(node instanceof Element)) return node.textContent ?? "";
  if (node.matches(".unseen")) return String.fromCodePoint(parseInt(node.textContent?.slice("U+".length) ?? "", 16));
  return Array.from(node.childNodes, original).join("");
}

/** @param {HTMLElement} button */
export async function copy(button) {
  const code = closest(button, button.dataset.copy ?? "")?.querySelector(":scope > code, pre > code");
  if (!code) return;
  let copied = true;
  try {
    await navigator.clipboard.writeText(original(code));
  } catch {
    // Over plain HTTP there is only the old way. If that fails too, the text is at least selected.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.preventDefault();
      event.clipboardData?.setData("text/plain", original(code));
    };
    getSelection()?.selectAllChildren(code);
    document.addEventListener("copy", fill);
    copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
