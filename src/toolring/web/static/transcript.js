// The conversation. Items are only appended, so a long one costs no more to update than a short one.

import { announce, fork, on, send } from "./api.js";
import { CallCard, attachments } from "./calls.js";
import { $, el, fill, number, progressBar } from "./dom.js";
import { markdown } from "./markdown.js";
import { showStation } from "./ring.js";
import { silence } from "./silence.js";
import { openFailure, openStep } from "./wire.js";

export const cards = new Map(); // By call id.
export const steps = new Map(); // By the time of the reply, which the bill has too.
let step = 0;
let shownLive = "";
let following = true;

const add = (node) => $("transcript").append(node);
const notice = (text) => add(el("p.notice", {}, text));
const thought = (text, label) => text && el("details.thinking", {}, el("summary", {}, label), el("p", {}, text));

function clear() {
  fill($("transcript"));
  cards.clear();
  steps.clear();
}

const cardsFor = (calls) => calls.map((call) => cards.set(call.id, new CallCard(call)).get(call.id).node);

/** A child agent's step goes inside the card of the call that it works on. Its answer is that call's result. */
function addChildStep({ parent, text, calls }) {
  if (calls.length) cards.get(parent).addChildWork(text.trim() && markdown(text), el("div.calls", {}, cardsFor(calls)));
}

function addStep({ index, at, text, thinking, calls, held, usage, model }) {
  const title = `Step ${++step}`;
  const own = cardsFor(calls);
  const head = el(
    "header",
    {},
    el("span", { title: model }, title, usage && ` · ${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`),
    el(
      "span.row",
      {},
      el("button.link", { onclick: () => openStep(index, `${title}: ${model}`) }, "Request and response"),
      el("button.link.fork", { onclick: () => fork({ step: index }) }, "Fork from here"),
    ),
  );
  const instead = held ? el("p.hint.held", {}, "Held back: the check has not accepted it.") : el("p.hint", {}, "The reply was empty.");
  const body = text.trim() ? markdown(text) : !calls.length && instead;
  steps.set(at, el("section.step", {}, head, thought(thinking, "Thinking"), body, own.length > 0 && el("div.calls", {}, own)));
  add(steps.get(at));
}

/** The result goes on its call's card, which may be far above. This marks the place at which the model was told. */
function addLateResult(result) {
  const card = cards.get(result.id);
  card.finished(result);
  const link = el("button.link", { onclick: () => spotlight(card.node) }, card.call.name);
  add(el("p.notice.late", {}, result.error ? "A late error from " : "A late result from ", link, ` reached the model: ${result.text}`));
}

const SHOW = {
  prompt({ text, ...sent }) {
    step = 0;
    add(el("div.prompt", {}, el("p", {}, text), attachments(sent)));
  },
  steered: ({ text }) => add(el("div.prompt.steered", { title: "Sent during the turn" }, el("p", {}, text))),
  reply: (item) => (item.parent ? addChildStep(item) : addStep(item)),
  accepted: ({ text }) => [...steps.values()].at(-1).querySelector(".held")?.replaceWith(markdown(text)),
  refused: (item) => cards.get(item.id).refused(),
  started: (item) => cards.get(item.id).started(item),
  asked: (item) => cards.get(item.id).asked(item),
  decided: (item) => cards.get(item.id).decided(item),
  deferred: (item) => cards.get(item.id).deferred(item),
  "under-way": (item) => cards.get(item.id).leftBehind(),
  answered: (item) => cards.get(item.id)?.answered(item), // An answer outlives the undo of its call.
  result: (item) => cards.get(item.id).finished(item),
  late: addLateResult,
  trimmed: ({ sizes }) => Object.entries(sizes).forEach(([id, size]) => cards.get(id).trimmed(size)),
  note({ text, parent, cleared = [] }) {
    for (const id of cleared) cards.get(id)?.cleared();
    if (parent) cards.get(parent).addChildWork(el("p.hint", {}, text));
    else notice(text);
  },
  failed({ text, parent }, { start }) {
    if (parent) cards.get(parent).addChildWork(el("p.hint", {}, text));
    else add(el("p.error", { role: start > 0 && "alert" }, text));
  },
  "by-hand": ({ text }) => notice(`You ${text}.`),
  stopped({ stop }, { reasons }) {
    if (reasons[stop]) notice(`Stopped: ${reasons[stop]}`);
  },
  wiped: clear,
};

const POSTPONED = {
  limits: "The new limits apply from the next prompt, or when this turn goes on after a stop or an approval.",
  model: "The new model or key applies from the next prompt, or when this turn goes on after a stop or an approval.",
  tools: "The change to the tools applies from the next step.",
};

/** With no process at work, a call that has begun is not running, unless it is an agent whose own call waits. */
function markInterrupted() {
  for (const card of cards.values()) {
    if (card.node.dataset.stage === "running" && !card.node.querySelector("[data-stage=asking], [data-stage=deferred], [data-stage=queued]")) card.interrupted();
  }
}

function stateOf({ frame, read_only, running, elsewhere, live, waits_for, can_go_on }) {
  if (frame) return "running";
  if (read_only) return read_only;
  if (running) return "running";
  if (elsewhere) return "elsewhere";
  if (live.error) return "failed";
  if (waits_for) return waits_for === "approval" ? "approval" : "waiting";
  return can_go_on ? "unfinished" : steps.size ? "done" : "idle";
}

/** A failure is stored, and so shown already, unless it came before the run began. */
const isInTranscript = (error) => $("transcript").querySelector(":scope > .error:last-child")?.textContent === error;

function showLive(news) {
  const { running, elsewhere, live, waits_for, can_go_on, failed_requests, postponed } = news;
  showStation(running || news.frame ? live.station : waits_for ? 3 : 0, stateOf(news));
  const canGoOn = !running && !elsewhere && can_go_on;
  const key = JSON.stringify([running, live, canGoOn, postponed]);
  if (key === shownLive) return;
  shownLive = key;
  const thinking = thought(live.thinking, "Thinking…");
  if (thinking) thinking.open = $("live").querySelector("details")?.open;
  const silent = running && live.station === 1 && !live.status;
  fill(
    $("live"),
    thinking,
    live.text && markdown(live.text),
    live.status && progressBar(live.status),
    silent && el("p.hint.pulse", {}, "Waiting for the model…"),
    silence,
    postponed.map((kind) => el("p.notice", {}, POSTPONED[kind])),
    live.error && !isInTranscript(live.error) && el("p.error", { role: "alert" }, live.error),
    (canGoOn || live.error) &&
      el(
        "div.row",
        {},
        canGoOn && el("button", { onclick: () => send(null) }, live.error ? "Try again" : "Go on"),
        live.error && failed_requests > 0 && el("button.quiet", { onclick: openFailure }, "See what was sent"),
        live.error && el("button.quiet", { onclick: () => announce("inspect", "Keys") }, "Change the model or key"),
      ),
  );
}

on("leave", () => {
  clear();
  fill($("live"));
  shownLive = "";
});

on("news", (news) => {
  if (news.start === 0) clear();
  if (news.start === 0 || news.items.some(({ kind }) => kind === "prompt")) following = true;
  for (const item of news.items) SHOW[item.kind]?.(item, news);
  if (news.start === 0) for (const card of cards.values()) card.askIfAmong(news.pending);
  if (!news.running && !news.elsewhere && !news.frame) markInterrupted();
  $("welcome").hidden = $("transcript").hasChildNodes() || news.running;
  $("transcript").classList.toggle("running", news.running);
  showLive(news);
});

on("answered", () => (following = true)); // The card may be far above the reply that it brings.

/** Marks a step or a call, and brings it into view. With nothing, it only clears the mark. */
export function spotlight(node) {
  $("transcript").querySelector(".lit")?.classList.remove("lit");
  if (!node) return;
  node.classList.add("lit");
  node.scrollIntoView({ block: "center" });
  following = false;
}

// Keep to the end as it grows, unless the reader has scrolled up.
const scroller = $("scroller");
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  following = atEnd || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
});
const growth = new ResizeObserver(() => {
  if (following) scroller.scrollTop = $("welcome").hidden ? scroller.scrollHeight : 0;
  lastTop = scroller.scrollTop;
});
for (const id of ["transcript", "live", "unread", "comparison", "next", "scroller"]) growth.observe($(id));
