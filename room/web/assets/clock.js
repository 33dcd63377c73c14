// Times, in the reader's own zone, and the time left on a card.

import { all, setText } from "./dom.js";
import { state } from "./state.js";

const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const withDate = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {HTMLElement} root */
export function showTimes(root) {
  const today = new Date().toDateString();
  for (const time of all("time[data-at]", root)) {
    const at = new Date(Number(time.dataset.at));
    time.setAttribute("datetime", at.toISOString());
    setText(time, (at.toDateString() === today ? timeOnly : withDate).format(at));
  }
  showDeadlines(root);
}

/** @param {HTMLElement} [root] */
export function showDeadlines(root) {
  for (const deadline of all("[data-deadline]", root)) {
    const left = Math.max(0, Math.ceil((Number(deadline.dataset.deadline) - Date.now() - state.skew) / 1000));
    const [minutes, seconds] = [Math.floor(left / 60), String(left % 60).padStart(2, "0")];
    setText(deadline, minutes >= 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min left` : `${minutes}:${seconds} left`);
    deadline.toggleAttribute("data-soon", left < 60);
  }
}
