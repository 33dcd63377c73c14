// The way into the call, whose code is fetched only for those who join.

import { action } from "./dom.js";
import { setDrawer } from "./places.js";
import { toast } from "./toast.js";

/** @type {typeof import("./lazy/call.js") | undefined} */
let call;

export const updateCall = () => call?.update();
export const leaveCall = () => call?.leave();

export function initVoice() {
  action("call-join", async () => {
    setDrawer(false);
    if (!window.RTCPeerConnection) return toast("This browser has calls turned off (WebRTC).", "problem");
    try {
      call = await import("./lazy/call.js");
    } catch {
      return toast("The call could not be loaded. Check your connection, then reload the page.", "problem");
    }
    return call.join();
  });
}
