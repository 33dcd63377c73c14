// Shows who is speaking, from the sound itself.

import { sendFrame } from "../api.js";
import { all } from "../dom.js";
import { state } from "../state.js";

const every = 100;
/** The root mean square above which a sound counts as a voice: about -40 dB. */
const threshold = 0.01;
/** How long a speaker stays marked, which bridges the gaps between words. */
const linger = 500;
/** How long this person must talk to interrupt an Agent. A cough is shorter. */
const interruptAfter = 400;

/** @type {Set<{who: import("../types").Person, analyser: AnalyserNode, since: number, until: number}>} */
const meters = new Set();
const samples = new Float32Array(4096);
/** @type {AudioContext | undefined} */
let context;
let timer = 0;
let interruptedAt = 0;

/**
 * @param {import("../types").Person} who
 * @param {MediaStreamTrack} track
 * @returns {() => void} stops measuring
 */
export function meter(who, track) {
  context ??= new AudioContext();
  timer ||= setInterval(measure, every);
  const source = context.createMediaStreamSource(new MediaStream([track]));
  const entry = { who, analyser: new AnalyserNode(context, { fftSize: samples.length }), since: 0, until: -linger };
  source.connect(entry.analyser);
  meters.add(entry);
  return () => {
    source.disconnect();
    meters.delete(entry);
  };
}

export const wakeMeters = () => void context?.resume();

/** Plays a short tone. */
export function chime() {
  if (!context) return; // nobody has a microphone
  const [tone, volume] = [new OscillatorNode(context, { frequency: 660 }), new GainNode(context, { gain: 0.15 })];
  volume.gain.setTargetAtTime(0, context.currentTime, 0.12);
  tone.connect(volume).connect(context.destination);
  tone.start();
  tone.stop(context.currentTime + 0.6);
}

function measure() {
  const now = performance.now();
  for (const m of meters) {
    m.analyser.getFloatTimeDomainData(samples);
    if (samples.reduce((sum, x) => sum + x * x, 0) / samples.length < threshold ** 2) continue;
    if (now - m.until > linger) m.since = now;
    m.until = now;
  }
  const speaking = [...meters].filter((m) => now - m.until < linger);
  for (const chip of all(".caller")) chip.toggleAttribute("data-speaking", speaking.some((m) => m.who.id === chip.dataset.id));

  const talking = speaking.some((m) => m.who.id === state.facts.you.id && m.until === now && now - m.since >= interruptAfter);
  if (talking && speaking.some((m) => m.who.kind === "agent") && now - interruptedAt > linger) {
    interruptedAt = now;
    sendFrame({ type: "speaking", clientKey: "" }).catch(() => {}); // it is sent again while both go on
  }
  if (meters.size > 0) return;
  clearInterval(timer);
  void context?.close();
  [timer, context] = [0, undefined];
}
