// Asks a person before an App first acts on someone's machine in their name.
// The dialog is the page's own, so an App can neither draw nor answer it.

import { make } from "../dom.js";
import { drafts } from "../state.js";

/** An App picks the moment, so the second half of a double click must not allow it. */
const armAfter = 600;

/** @param {import("./outputs").App} app */
const shelfName = (app) => `allowed/${app.appInstanceId}`;

/**
 * An answer holds for the code, the capability and the actions that it was given for.
 * @param {import("./outputs").App} app
 * @param {import("./capabilities").Descriptor} capability
 */
const grant = (app, capability) => `${app.bundleRevision}/${capability.capabilityId}/${capability.actions.map((action) => action.name).join()}`;

/**
 * @param {import("./outputs").App} app
 * @param {import("./capabilities").Descriptor} capability
 */
export const allowed = (app, capability) => drafts.get(shelfName(app), [""]).includes(grant(app, capability));

/**
 * Asks, and remembers a yes. While one question is open, any other gets a no.
 * @param {import("./outputs").App} app
 * @param {string} agentName
 * @param {import("./capabilities").Descriptor} capability
 * @returns {Promise<boolean>}
 */
export async function ask(app, agentName, capability) {
  if (document.querySelector("#consent")) return false;
  const name = (/** @type {string} */ text) => make("bdi", {}, make("strong", {}, text));
  const yes = make("button", { type: "button", className: "primary", disabled: true }, "Allow");
  const no = make("button", { type: "button", autofocus: true }, "Don’t allow");
  const dialog = make(
    "dialog",
    { id: "consent" },
    make("header", {}, make("h2", { id: "consent-title" }, "Let this App act for you?")),
    make(
      "div",
      { className: "dialog-body" },
      make("p", {}, name(app.title), " wants to control ", name(capability.title), " on the machine that runs ", name(agentName), ". When you click in the App, it will be able to:"),
      make("ul", {}, ...capability.actions.map((action) => make("li", {}, action.title))),
      make("p", {}, "An Agent wrote this App, so a button may do something other than it says. Each action is recorded on that machine under your name."),
      make("footer", {}, no, yes),
    ),
  );
  dialog.setAttribute("aria-labelledby", "consent-title");
  yes.addEventListener("click", () => dialog.close("yes"));
  no.addEventListener("click", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  setTimeout(() => (yes.disabled = false), armAfter);
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  if (dialog.returnValue !== "yes") return false;
  const current = drafts.get(shelfName(app), [""]).filter((earlier) => earlier.startsWith(`${app.bundleRevision}/`));
  drafts.set(shelfName(app), [...current, grant(app, capability)]);
  return true;
}
