// Applies the server's changes to the page's regions. A block that changed is
// patched in place, so that focus, selection and typed text survive.

import { find, parse } from "./dom.js";

/** Attributes that belong to the person or to our scripts, not to the server. */
const local = new Set(["open", "disabled", "data-key", "data-arming", "data-busy", "data-sure", "data-unread", "data-folded"]);

/** @type {Map<string, Map<string, {element: HTMLElement, html: string}>>} by region, then by key in order */
const regions = new Map();

/**
 * @param {string} name
 * @param {import("./types").Change} change
 * @returns {{added: HTMLElement[], patched: HTMLElement[]}}
 */
export function apply(name, change) {
  const container = find(`[data-region="${name}"]`, HTMLElement);
  const old = regions.get(name) ?? new Map();
  const keys = [...old.keys()].slice(0, change.keep).concat(change.keys);
  const wanted = new Set(keys);
  for (const [key, block] of old) {
    if (!wanted.has(key)) block.element.remove();
  }

  const blocks = new Map();
  const [added, patched] = [/** @type {HTMLElement[]} */ ([]), /** @type {HTMLElement[]} */ ([])];
  let cursor = container.firstElementChild;
  for (const key of keys) {
    let block = old.get(key);
    const html = change.html[key];
    if (html !== undefined && !block) {
      block = { element: parse(html), html };
      block.element.dataset.key = key;
      added.push(block.element);
    } else if (html !== undefined && html !== block.html) {
      morph(block.element, parse(html));
      block.html = html;
      patched.push(block.element);
    }
    blocks.set(key, block);
    if (container.hasAttribute("data-loose")) continue; // a script puts these in their places
    // Moving a block takes the focus from it, so one that is in the way is the one to move.
    while (block.element.isConnected && cursor && cursor !== block.element) {
      const inTheWay = cursor;
      cursor = cursor.nextElementSibling;
      inTheWay.remove();
    }
    if (block.element === cursor) cursor = block.element.nextElementSibling;
    else container.insertBefore(block.element, cursor);
  }
  regions.set(name, blocks);
  return { added, patched };
}

/** @param {string} name of a region */
export const blocksOf = (name) => Array.from(regions.get(name)?.values() ?? [], (block) => block.element);

/**
 * @param {Element} current
 * @param {Element} next
 */
function morph(current, next) {
  if (current.hasAttribute("data-fixed")) return;
  for (const name of current.getAttributeNames()) {
    if (!local.has(name) && !next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (!local.has(name) && current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  morphChildren(current, next);
}

/**
 * @param {Element} current
 * @param {Element} next
 */
export function morphChildren(current, next) {
  let cursor = current.firstChild;
  const drop = (/** @type {Node | null} */ until) => {
    while (cursor && cursor !== until) {
      const gone = cursor;
      cursor = cursor.nextSibling;
      gone.remove();
    }
  };
  for (const child of Array.from(next.childNodes)) {
    const match = counterpart(child, cursor);
    if (!match) {
      current.insertBefore(child, cursor);
      continue;
    }
    drop(match);
    if (match instanceof Element && child instanceof Element) morph(match, child);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
    cursor = match.nextSibling;
  }
  drop(null);
}

/**
 * Finds the node, from cursor on, that child is the new version of. Only an
 * element with an id is looked for further than the next element.
 * @param {Node} child
 * @param {ChildNode | null} cursor
 */
function counterpart(child, cursor) {
  if (!(child instanceof Element)) return cursor?.nodeType === child.nodeType ? cursor : null;
  for (let node = cursor; node; node = node.nextSibling) {
    if (!(node instanceof Element)) continue;
    if (node.tagName === child.tagName && node.id === child.id && (child.id || node.classList[0] === child.classList[0])) return node;
    if (!child.id) break;
  }
  return null;
}
