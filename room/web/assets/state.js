// What the modules of a Room's page share.

export const roomId = new URLSearchParams(location.search).get("id")?.trim() ?? "";
export const apiPath = `/api/rooms/${encodeURIComponent(roomId)}`;

export const state = {
  /** @type {import("./types").Facts} */
  facts: { build: "", you: { id: "", name: "", kind: "human" }, place: { view: "" }, title: "Room", waiting: [], people: [], callers: [], changes: [], composer: {}, outputs: { catalog: [] } },
  /** Whether the page is known to show the Room as it is now. */
  online: false,
  /** The server's clock less ours, in milliseconds. */
  skew: 0,
};

/**
 * Names a place, for what is remembered about it.
 * @param {import("./types").Place} place
 */
export const placeKey = (place = state.facts.place) => `${place.view}:${place.task ?? place.change ?? ""}`;

/**
 * A shelf of values in the browser's storage. If the browser refuses to store
 * them, they last as long as the page.
 * @param {"localStorage" | "sessionStorage"} kind
 * @param {() => string} prefix
 */
function shelf(kind, prefix) {
  /** @type {Map<string, unknown>} */
  const unsaved = new Map();
  return {
    /**
     * @template T
     * @param {string} name
     * @param {T} fallback
     * @returns {T}
     */
    get(name, fallback) {
      const key = prefix() + name;
      try {
        return (unsaved.has(key) ? unsaved.get(key) : JSON.parse(window[kind].getItem(key) ?? "null")) ?? fallback;
      } catch {
        return fallback;
      }
    },
    /**
     * @param {string} name
     * @param {unknown} value an empty one is forgotten
     */
    set(name, value) {
      const key = prefix() + name;
      try {
        if (!value || (Array.isArray(value) && value.length === 0)) window[kind].removeItem(key);
        else window[kind].setItem(key, JSON.stringify(value));
        unsaved.delete(key);
      } catch {
        unsaved.set(key, value);
      }
    },
    /**
     * Lists the names that have a common start.
     * @param {string} start
     */
    names(start) {
      const keys = new Set(unsaved.keys());
      try {
        for (const key of Object.keys(window[kind])) keys.add(key);
      } catch {
        // only the unsaved ones exist
      }
      return [...keys].filter((key) => key.startsWith(prefix() + start)).map((key) => key.slice(prefix().length));
    },
    /**
     * Removes and returns the texts whose names have a common start.
     * @param {string} start
     * @returns {string[]}
     */
    take(start) {
      const names = this.names(start);
      const texts = names.toSorted().map((name) => this.get(name, ""));
      for (const name of names) this.set(name, "");
      return texts.filter(Boolean);
    },
    /**
     * Tells of what another tab stores. A tab that did not follow would overwrite it.
     * @param {(name: string) => void} changed
     */
    watch(changed) {
      addEventListener("storage", ({ key }) => key?.startsWith(prefix()) && changed(key.slice(prefix().length)));
    },
  };
}

// The 1 is the version of what is stored.
/** This browser's choices, for every Room. */
export const preferences = shelf("localStorage", () => "1/");
/** This person's drafts and marks in this Room. */
export const drafts = shelf("localStorage", () => `1/${roomId}/${state.facts.you.id}/`);
/** Where this tab was reading. */
export const bookmarks = shelf("sessionStorage", () => `1/${roomId}/`);
