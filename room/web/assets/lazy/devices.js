// The microphone and the screen. Each gives a track, or else says why not.

/** @returns {Promise<MediaStreamTrack | string>} */
export async function openMicrophone() {
  if (!isSecureContext) return "You can listen but not talk: a browser gives the microphone only to pages on HTTPS or localhost. Ask the Room's owner for an HTTPS link.";
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true, noiseSuppression: true, autoGainControl: true } });
    return stream.getAudioTracks()[0] ?? "No microphone was found.";
  } catch (error) {
    switch (error instanceof Error && error.name) {
      case "NotAllowedError":
        return "The microphone was refused, so you can only listen. Allow it in the browser's settings for this site, then press Unmute.";
      case "NotFoundError":
        return "No microphone was found, so you can only listen. Connect one, then press Unmute.";
      default:
        return "The microphone could not be started, so you can only listen. Close whatever else uses it, then press Unmute.";
    }
  }
}

/** Phones and pages on plain HTTP cannot. */
export const canShare = () => Boolean(navigator.mediaDevices?.getDisplayMedia);

/** @returns {Promise<MediaStreamTrack | string>} */
export async function openScreen() {
  try {
    const stream = await navigator.mediaDevices.getDisplayMedia({ video: { frameRate: { max: 15 } }, audio: false });
    const [track] = stream.getVideoTracks();
    if (track) return Object.assign(track, { contentHint: "detail" }); // keeps code legible, at the cost of motion
  } catch {
    // A browser reports a cancelled choice as it does a refusal.
  }
  return "No screen is shared. If you chose one, the browser or the system did not allow it.";
}
