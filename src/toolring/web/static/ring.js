// The four stations, and which one is active.

import { $, el, fill } from "./dom.js";

export const STATIONS = ["Request", "Reply", "Run the calls", "Results"];
export const EXPLAINED = ["We send the whole conversation.", "The model answers, or asks for tools.", "Our program runs the calls.", "Their results join the conversation."];
const READ_ONLY = { watched: "A watched conversation", awaited: "Watching", log: "A log" };

const dots = STATIONS.map((name, index) => el("span.dot", { title: name }, index + 1));
const arc = el("span.arc");
const label = el("span.label", { role: "status" });
fill($("ring"), el("span.circle", { "aria-hidden": "true" }, arc, dots), label);
let quarters = 0;

/** `station` counts from 1, and with 0 none is active. The arc only goes forward, so it passes a station that was too quick to show. */
export function showStation(station, state) {
  dots.forEach((dot, index) => dot.classList.toggle("active", index + 1 === station));
  while (station && quarters % 4 !== station - 1) quarters++;
  arc.style.rotate = `${quarters * 90}deg`;
  $("ring").dataset.state = state;
  const text = { running: STATIONS[station - 1], approval: "Waiting for approval", waiting: "Waiting for an answer", elsewhere: "In another process", ...READ_ONLY }[state] ?? state[0].toUpperCase() + state.slice(1);
  if (label.textContent !== text) label.textContent = text;
}
