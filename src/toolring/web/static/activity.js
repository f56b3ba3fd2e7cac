// What a running call is doing, on its card: its progress, and how long a child agent has waited for its model.

import { on } from "./api.js";
import { el, progressBar } from "./dom.js";
import { cards } from "./transcript.js";

const SHOWN_AFTER = 2; // Seconds.

let calls = {};
let heardAt = 0;

function show() {
  for (const [id, { progress, asked_for }] of Object.entries(calls)) {
    const seconds = asked_for === null ? 0 : Math.floor(asked_for + (performance.now() - heardAt) / 1000);
    const waited = seconds >= SHOWN_AFTER && el("p.hint", {}, `The agent has waited ${seconds} s for its model.`);
    cards.get(id)?.showActivity(progress && progressBar(progress), waited);
  }
}

on("news", ({ activity }) => {
  for (const id of Object.keys(calls)) cards.get(id)?.showActivity();
  [calls, heardAt] = [activity, performance.now()];
  show();
});
on("leave", () => (calls = {}));
setInterval(show, 1000);
