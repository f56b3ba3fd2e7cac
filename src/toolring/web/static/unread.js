// Text that was sent to steer a turn, and that the model has not had yet.

import { api, here, on, state } from "./api.js";
import { $, el, fill } from "./dom.js";
import { giveBack } from "./draft.js";

let shown = "";

async function takeBack(id) {
  const { session } = state;
  giveBack((await api("POST", here("/unsend"), { id })).text, session);
}

function show({ unread = [], running, elsewhere }) {
  const when = running || elsewhere ? "at its next step" : "when the conversation goes on";
  const key = JSON.stringify([unread, when]);
  if (key === shown) return;
  shown = key;
  const bubble = ({ id, text }) =>
    el("div.prompt.steered", {}, el("p", {}, text), el("small.hint", {}, `The model gets this ${when}. `, el("button.link", { onclick: () => takeBack(id) }, "Take back")));
  fill($("unread"), unread.map(bubble));
}

on("news", show);
on("leave", () => show({}));
