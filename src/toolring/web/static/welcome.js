// The first visit: one task to try, and three ways to break things on purpose.

import { announce, api, changeTool, here, on, send, state } from "./api.js";
import { $, el, fill, openDialog, reporting, toast } from "./dom.js";
import { missingToolLesson, misspeltLesson } from "./lessons.js";
import { EXPLAINED, STATIONS } from "./ring.js";

const EXERCISE = "make notes/paris.md with three lines about the weather, then read it back";
const SUM = "Use the calculator tool to work out 48193 * 7717.";
const NO_TOOL = "Book me a table for two tonight, and text me the confirmation.";
const GAVE_UP = ["max_steps", "stuck", "cut_off", "empty", "refused"]; // The stops that the model itself brings about.

async function turnOffAndAsk() {
  const { session } = state;
  const { name } = state.agent.tools.find((tool) => tool.name === "calculator") ?? state.agent.tools[0];
  await changeTool(name, { on: false });
  announce("panel", "Tools");
  toast(`${name} is now off. Turn it on again under Tools.`);
  await send(name === "calculator" ? SUM : `Use the ${name} tool.`, [], session);
}

async function misspell() {
  const { sample, right, wrong, findings } = await api("GET", here("/misspelt"));
  const what = sample ? "a sample conversation, since this one has no result yet" : "this conversation";
  const rows = (finding) => [["Where", finding.position], ["What", finding.message], ["The API would say", finding.api_error], ["Cure", finding.cure]];
  openDialog(
    "What check says",
    el("p", {}, `In a copy of ${what}, a result's id `, el("code", {}, right), " became ", el("code", {}, wrong), "."),
    findings.map((finding) => el("dl.finding", {}, rows(finding).map(([name, text]) => text && [el("dt", {}, name), el("dd", {}, text)]))),
    misspeltLesson(),
    el("p.hint", {}, "Nothing was sent or changed. ", el("code", {}, "toolring check FILE"), " does this for any program's saved conversation."),
  );
}

const choice = (title, text, onclick, disabled) => el("button.choice", { onclick, disabled }, el("strong", {}, title), el("span", {}, text));

export const experiments = () =>
  el(
    "div.choices",
    {},
    choice("Turn a tool off and ask for it", "Does the model admit it?", turnOffAndAsk, !state.agent?.tools.length),
    choice("Ask for what no tool covers", "A model cannot do what it is not given.", () => send(NO_TOOL)),
    choice("Misspell a result's id", "In a copy, to see what check says.", misspell),
  );

on("agent", ({ tools, failed_servers, watching_since }) =>
  watching_since ||
  fill(
    $("welcome"),
    failed_servers.filter(({ login }) => !login).map(({ name }) => el("p.error", {}, `The MCP server ${name} failed. `, el("button.link", { onclick: () => announce("inspect", "Tools") }, "See why"))),
    el("h2", {}, "A model never runs anything. It asks."),
    el("ol.stations", {}, STATIONS.map((name, index) => el("li", {}, el("strong", {}, name), el("span", {}, EXPLAINED[index])))),
    tools.some(({ name }) => name === "write_file") && [
      el("h3", {}, "Watch the ring turn"),
      el("button.choice.first", { onclick: () => send(EXERCISE) }, EXERCISE),
    ],
    el("h3", {}, "Then break it on purpose"),
    experiments(),
  ),
);

/** For an experiment's prompt, a sentence that says which tool the model lacked in that turn. */
async function missingFor(prompt) {
  if (prompt === NO_TOOL) return "The task needs a tool that books tables, and one that sends texts.";
  const name = toolAskedFor(prompt);
  return name && (await api("GET", here(`/had-tool?name=${encodeURIComponent(name)}`))) === false && `You asked for ${name}, which was off.`;
}

const toolAskedFor = (prompt) => (prompt === SUM ? "calculator" : prompt.match(/^Use the (\S+) tool\.$/)?.[1]);

// The offer stands after the exercise too, while the latest prompt is one of this page's own.
let tour = null;
let offered = null; // The tour whose offer is in view, or on its way.

const showOffer = reporting(async (shown) => {
  const missing = await missingFor(shown.prompt);
  if (shown !== offered || !(missing || [EXERCISE, SUM].includes(shown.prompt))) return;
  const lesson = missing && missingToolLesson(missing, shown.items, shown.stop);
  fill($("next"), lesson, el("h3", {}, lesson ? "Break it another way" : "Now break it on purpose"), experiments());
  $("next").hidden = false;
});

function withdrawOffer() {
  offered = null;
  $("next").hidden = true;
}

on("leave", withdrawOffer);
on("news", ({ start, items, running, unfinished }) => {
  if (start === 0) tour = null;
  for (const item of items) {
    if (item.kind === "wiped") tour = null;
    if (item.kind === "prompt") tour = [EXERCISE, NO_TOOL].includes(item.text) || toolAskedFor(item.text) ? { prompt: item.text, items: [] } : null;
    if (tour && item.kind === "stopped") tour.stop = item.stop;
    tour?.items.push(item);
  }
  const hasEnded = tour && !state.readOnly && !running && (!unfinished || GAVE_UP.includes(tour.stop));
  if (!hasEnded || tour !== offered) withdrawOffer();
  if (hasEnded && (!offered || items.length)) showOffer((offered = tour));
});
