// Plays what others send: a voice, or a shared screen.

import { all, byId, make } from "../dom.js";
import { meter, wakeMeters } from "./meter.js";

/**
 * @param {import("../types").Caller} caller
 * @param {MediaStreamTrack} track
 * @returns {() => void} stops playing
 */
export function play(caller, track) {
  const srcObject = new MediaStream([track]);
  if (track.kind === "video") {
    const screen = showScreen(caller.name, srcObject);
    return () => screen.remove();
  }
  const audio = make("audio", { srcObject });
  byId("voices").append(audio);
  audio.play().catch((error) => (byId("call-sound").hidden &&= error.name !== "NotAllowedError"));
  const stopMeter = meter(caller, track);
  return () => {
    stopMeter();
    audio.remove();
  };
}

/** Some browsers play sound only in answer to a press. */
export function allowSound() {
  byId("call-sound").hidden = true;
  wakeMeters();
  for (const audio of all("audio", byId("voices"))) {
    if (audio instanceof HTMLAudioElement) audio.play().catch(() => {}); // it has been removed meanwhile
  }
}

/**
 * @param {string} name
 * @param {MediaStream} srcObject
 */
function showScreen(name, srcObject) {
  const video = make("video", { srcObject, autoplay: true, muted: true, playsInline: true, ariaLabel: `The screen that ${name} shares` });
  const enlarge = make("button", { type: "button", className: "small", hidden: !document.fullscreenEnabled }, "Full screen");
  enlarge.addEventListener("click", () => video.requestFullscreen().catch(() => {})); // the browser said no
  const screen = make("details", { className: "screen", open: true }, make("summary", {}, make("bdi", {}, name), "’s screen"), video, enlarge);
  byId("screens").append(screen);
  return screen;
}
