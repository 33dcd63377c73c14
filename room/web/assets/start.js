// The start page.

import { explain, post } from "./api.js";
import { find } from "./dom.js";

const form = find("#create", HTMLFormElement);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = find("button", HTMLButtonElement, form);
  button.disabled = true;
  try {
    const keys = await post("/api/rooms", Object.fromEntries(new FormData(form)));
    // The link names the public address. This one is known to work from here.
    const link = new URL(keys.ownerUrl || keys.roomUrl);
    location.assign(link.pathname + link.search + link.hash);
  } catch (error) {
    find(".problem", HTMLElement, form).textContent = explain(error);
  }
  button.disabled = false;
});
