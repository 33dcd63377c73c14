// Typed access to the document, and the one place where a string becomes HTML.

const workerPath = "/worker.js";
const policy = window.trustedTypes?.createPolicy("room", { createHTML: (html) => html, createScriptURL: () => workerPath });

/** The one script that may be loaded by its address. */
export const workerURL = policy?.createScriptURL(workerPath) ?? workerPath;

/**
 * Parses a block that our server rendered. Nothing else may be passed here.
 * @param {string} html
 * @returns {HTMLElement}
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = policy ? policy.createHTML(html) : html;
  return find("*", HTMLElement, template.content);
}

/**
 * Returns an element that must be there.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/**
 * Returns the elements that match, root included.
 * @param {string} selector
 * @param {Element} [root]
 * @returns {HTMLElement[]}
 */
export function all(selector, root = document.body) {
  const found = root.matches(selector) ? [root] : [];
  return [...found, ...root.querySelectorAll(selector)].filter((e) => e instanceof HTMLElement);
}

/**
 * @param {EventTarget | null} target
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function closest(target, selector) {
  const found = target instanceof Element ? target.closest(selector) : null;
  return found instanceof HTMLElement ? found : null;
}

/**
 * Makes an element. Strings among its children stay text.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Sets an element's text, leaving it alone if it is right already.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Handles an event on every element that matches, now or later.
 * @template {keyof DocumentEventMap} K
 * @param {K} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[K]) => unknown} handle
 */
export function on(type, selector, handle) {
  // These two do not bubble, so they are caught on the way down.
  const capture = type === "toggle" || type === "error";
  document.addEventListener(
    type,
    (event) => {
      const element = closest(event.target, selector);
      if (element) handle(element, event);
    },
    capture,
  );
}

/**
 * Handles a click on the elements whose data-do is name.
 * @param {string} name
 * @param {(element: HTMLElement) => unknown} handle
 */
export const action = (name, handle) => on("click", `[data-do="${name}"]`, handle);

/**
 * Makes a text box as tall as its text, where CSS cannot.
 * @param {HTMLTextAreaElement} box
 */
export function fit(box) {
  if (CSS.supports("field-sizing", "content") || !box.offsetParent) return;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
}

/** Whether the main pointer is a finger, and so the keyboard is on the screen. */
export const touch = () => matchMedia("(pointer: coarse)").matches;

/**
 * Whether a key belongs to an input method. Safari ends a composition before
 * the keydown of the Enter that ended it, and marks that only by its code.
 * @param {KeyboardEvent} event
 */
export const composing = (event) => event.isComposing || event.keyCode === 229;
