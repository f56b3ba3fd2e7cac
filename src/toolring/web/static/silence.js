// How long the model has been silent, and the offer to ask it again.

import { here, on, run } from "./api.js";
import { el } from "./dom.js";

const SHOWN_AFTER = 3; // Seconds.
const RETRY_AFTER = 5;

const text = el("span.hint");
const retry = el("button", { onclick: () => run(here("/retry")), title: "Give up on this request, and send it again" }, "Retry");
export const silence = el("div.row", { id: "silence", hidden: true }, text, retry);
let heardAt = null;

function show() {
  const seconds = heardAt === null ? 0 : Math.floor((performance.now() - heardAt) / 1000);
  silence.hidden = seconds < SHOWN_AFTER;
  retry.hidden = seconds < RETRY_AFTER;
  text.textContent = silence.hidden ? "" : `The model has been silent for ${seconds} s.`;
}

on("news", ({ silent_for }) => {
  heardAt = silent_for === null ? null : performance.now() - silent_for * 1000;
  show();
});
setInterval(show, 1000);
