// Draws a Live View. Clicks and typing change this page's copy of its data alone.

import { make, setText } from "../dom.js";

/** @typedef {import("./outputs").Scalar} Scalar */

/**
 * Adds a whole number as on paper: the sum has no more decimals than the value had.
 * @param {number} value
 * @param {number} amount
 */
function add(value, amount) {
  const [, fraction = "", exponent] = value.toExponential().match(/(?:\.(\d+))?e(.+)/) ?? [];
  return Number((value + amount).toFixed(Math.min(100, Math.max(0, fraction.length - Number(exponent)))));
}

export class LiveView {
  element = make("div", { className: "live-view" });
  /** @type {import("./outputs").LiveView | undefined} */
  #snapshot;
  /** @type {Map<string, Scalar>} the values that the person has changed */
  #changed = new Map();
  /** @type {(() => void)[]} each shows one value */
  #bindings = [];

  /**
   * Shows a snapshot. A value that the person changed is kept as long as the
   * data still has its key, with the same type; every other follows the snapshot.
   * @param {import("./outputs").LiveView} next
   */
  show(next) {
    const before = this.#snapshot;
    if (before?.surfaceId === next.surfaceId && before.revision === next.revision) return;
    const continues = before?.surfaceId === next.surfaceId && before.revision < next.revision;
    for (const [key, value] of this.#changed) {
      if (!continues || typeof next.data[key] !== typeof value) this.#changed.delete(key);
    }
    this.#snapshot = next;
    if (JSON.stringify(before?.root) !== JSON.stringify(next.root)) this.#redraw(next.root);
    this.#refresh();
  }

  /**
   * Replaces the components, and leaves the focus and the caret where they were.
   * @param {import("./outputs").Component} root
   */
  #redraw(root) {
    const active = document.activeElement;
    const focused = active instanceof HTMLElement && this.element.contains(active) ? active : undefined;
    this.#bindings = [];
    this.element.replaceChildren(this.#draw(root));
    this.#refresh();
    const heir = Array.from(this.element.querySelectorAll("input, button")).find((each) => focused?.isEqualNode(each));
    if (heir instanceof HTMLElement) heir.focus();
    if (heir instanceof HTMLInputElement && focused instanceof HTMLInputElement) heir.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }

  #refresh() {
    for (const binding of this.#bindings) binding();
  }

  /** @param {string} path */
  #get(path) {
    const data = this.#snapshot?.data ?? {};
    return this.#changed.get(path) ?? (Object.hasOwn(data, path) ? data[path] : undefined);
  }

  /**
   * @param {string} path
   * @param {Scalar} value
   */
  #set(path, value) {
    this.#changed.set(path, value);
    this.#refresh();
  }

  /** @param {import("./outputs").Action} action */
  #act(action) {
    const value = this.#get(action.path);
    if (action.type === "set") this.#set(action.path, action.value);
    else if (typeof value === "number") this.#set(action.path, add(value, action.amount));
  }

  /**
   * @param {import("./outputs").Component} component
   * @returns {HTMLElement}
   */
  #draw(component) {
    switch (component.type) {
      case "Text":
        return make("p", { className: "verbatim", dir: "auto" }, component.text);
      case "Value": {
        const output = make("output", { dir: "auto" });
        this.#bindings.push(() => setText(output, String(this.#get(component.path) ?? "–")));
        return output;
      }
      case "Button": {
        const button = make("button", { type: "button", dir: "auto" }, component.label);
        button.addEventListener("click", () => this.#act(component.action));
        return button;
      }
      case "Input": {
        const { path, placeholder = "" } = component;
        const input = make("input", { name: path, placeholder, ariaLabel: placeholder || path, maxLength: 400, autocomplete: "off", dir: "auto" });
        input.addEventListener("input", () => this.#set(path, input.value));
        this.#bindings.push(() => {
          const text = String(this.#get(path) ?? "");
          if (input.value !== text) input.value = text;
        });
        return input;
      }
      default:
        return make("div", { className: `view-${component.type.toLowerCase()}` }, ...component.children.map((child) => this.#draw(child)));
    }
  }
}
