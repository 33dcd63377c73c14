// The start page.

import { explain, post } from "./api.js";
import { copy } from "./clipboard.js";
import { byId, find, make, on } from "./dom.js";
import { forgetRoom, knownRooms } from "./rooms.js";

const form = find("#create", HTMLFormElement);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = find("button", HTMLButtonElement, form);
  button.disabled = true;
  try {
    offer(await post("/api/rooms", Object.fromEntries(new FormData(form))));
  } catch (error) {
    find(".problem", HTMLElement, form).textContent = explain(error);
  }
  button.disabled = false;
});

/** @param {{ownerKey: string, ownerUrl: string}} keys of a new Room */
function offer({ ownerKey, ownerUrl }) {
  // The link names the public address. This one is known to work from here.
  const { pathname, search, hash } = new URL(ownerUrl);
  const open = find("#created a", HTMLAnchorElement);
  open.href = pathname + search + hash;
  if (!ownerKey) {
    open.click();
    return;
  }
  find("#created code", HTMLElement).textContent = ownerUrl;
  [form.hidden, byId("created").hidden] = [true, false];
  open.focus();
}

function showRooms() {
  const rows = knownRooms().map(({ id, name, role }) => {
    const forget = make("button", { type: "button", className: "quiet small", ariaLabel: `Forget ${name}` }, "Forget");
    forget.addEventListener("click", ({ detail }) => {
      if (detail < 2) forgetRoom(id); // the next row moves under a double click
      showRooms();
    });
    return make("li", {}, make("a", { href: `/room?${new URLSearchParams({ id })}` }, name), make("small", {}, role), forget);
  });
  find("#rooms ul", HTMLElement).replaceChildren(...rows);
  byId("rooms").hidden = rows.length === 0;
}

on("click", "[data-copy]", copy);
addEventListener("pageshow", showRooms);
