// Loads the panel of Task outputs and Room Apps, once there is something to show.

import { action, make } from "./dom.js";
import { bookmarks, state } from "./state.js";
import { toast } from "./toast.js";

/** @type {Promise<typeof import("./lazy/panel.js")> | undefined} */
let loading;

/** @param {(panel: typeof import("./lazy/panel.js")) => void} use */
function withPanel(use) {
  loading ??= new Promise((resolve, reject) => {
    const styles = make("link", { rel: "stylesheet", href: new URL("lazy/panel.css", import.meta.url).href });
    styles.addEventListener("load", () => resolve(import("./lazy/panel.js")));
    styles.addEventListener("error", reject);
    document.head.append(styles);
  });
  loading.then(use, () => toast("The panel for Apps could not be loaded. Reload the page.", "problem"));
}

export function showOutputs() {
  const { view, app } = state.facts.outputs;
  if (loading || view || app || bookmarks.get("apps", []).length > 0) withPanel((panel) => panel.show());
}

export function initOutputs() {
  action("app", (button) => withPanel((panel) => panel.openRoomApp(button.dataset.app ?? "")));
}
