// While no model is ready, a bar offers the recording. In the recording, it says so and has the buttons to step.

import { announce, on, refreshAgent, state } from "./api.js";
import { $, el, fill } from "./dom.js";
import { EXPLAINED } from "./ring.js";
import { openNewSession } from "./sessions.js";

const PREFIX = "@recording-";

const isFrame = (id) => id?.startsWith(PREFIX);
let cameFrom = null; // The user's own session, whose turn may be loading the model.
let frames = 0;

function enter() {
  cameFrom = state.session;
  announce("open", `${PREFIX}1`);
}

function step(by) {
  const number = Number(state.session.slice(PREFIX.length)) + by;
  if (number >= 1 && number <= frames) announce("frame", PREFIX + number);
}

const leave = () => (cameFrom ? announce("open", cameFrom) : openNewSession());

// They are never `disabled`, which would take the keyboard's focus from them at either end.
const back = el("button.repeats", { onclick: () => step(-1) }, "Back");
const next = el("button.primary.repeats", { onclick: () => step(1) }, "Next");
const caption = el("p", { role: "status" });
const offer = el("p", {}, "While no model is ready, ", el("button.link", { onclick: enter }, "step through a recording"), " of the first task.");
const player = [
  el("p", {}, el("strong", {}, "This is a recording"), " of the embedded model at its first task."),
  caption,
  el("div.row", {}, back, next, el("button", { onclick: leave }, "Leave")),
];

function showOffer() {
  if (isFrame(state.session)) return;
  const isOffered = state.agent?.is_ready === false && !state.agent.watching_since && !state.readOnly;
  if (!offer.isConnected) fill($("recording"), offer);
  $("recording").hidden = !isOffered;
}

function showPlayer({ frame: { number, count }, live }) {
  frames = count;
  fill(caption, `${number} of ${count}. `, number === count ? "It asks for no tool, so the turn is over." : EXPLAINED[live.station - 1]);
  back.setAttribute("aria-disabled", number === 1);
  next.setAttribute("aria-disabled", number === count);
  $("recording").hidden = false;
  if (next.isConnected) return;
  fill($("recording"), player);
  next.focus();
}

on("news", (news) => {
  if (news.frame) return showPlayer(news);
  showOffer();
  const hasReplied = news.running && news.items.some(({ kind }) => kind === "reply");
  if (hasReplied && !state.agent?.is_ready) refreshAgent().catch(() => {}); // The banner tells of a server that is gone.
});
on("agent", () => state.revision !== null && showOffer()); // Before the first news, the session may yet prove read only.
