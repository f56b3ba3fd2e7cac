// A prompt that was run again, beside its first run.

import { announce, api, here, on, state } from "./api.js";
import { $, count, el, fill, money, number, openDialog, reporting, toast } from "./dom.js";

const none = (text) => el("span.hint", {}, text);
const callLine = ({ name, arguments: given, failed }) =>
  el("li", {}, el("code", {}, el("strong", {}, name), `(${given.map((pair) => pair.join(": ")).join(", ")})`), failed && el("span.badge", {}, "error"));

const FACTS = {
  Model: ({ model }) => model ?? none("No reply"),
  Calls: ({ calls }) => (calls.length ? el("ol", {}, calls.map(callLine)) : none("None")),
  Answer: ({ answer, stopped }) => [answer ? el("div.answer", {}, answer) : none("None"), stopped && el("p.warning", {}, stopped)],
  Steps: ({ steps }) => number(steps),
  Tokens: ({ input_tokens, output_tokens }) => `${number(input_tokens)} in, ${number(output_tokens)} out`,
  Cost: ({ dollars }) => money(dollars),
};

function row(title, sides) {
  const cells = sides.map((side) => el("td", {}, side));
  return el(cells[0].isEqualNode(cells[1]) ? "tr" : "tr.differs", {}, el("th", { scope: "row" }, title), cells);
}

function openDocstring(name, docstring) {
  async function copy() {
    await navigator.clipboard.writeText(docstring);
    toast("Copied.");
  }
  openDialog(
    `A docstring for ${name}`,
    el("p", {}, "An edit on this page lasts until the server stops. To keep this description, make it the function's docstring."),
    el("pre.block", { tabindex: 0 }, docstring),
    el("div.row", {}, el("button", { onclick: copy }, "Copy")),
  );
}

function toolRow({ name, descriptions, docstrings }) {
  const offer = (side) => !descriptions.includes(null) && el("button.link", { onclick: () => openDocstring(name, docstrings[side]) }, "As a docstring");
  return row(el("code", {}, name), descriptions.map((text, side) => (text === null ? none("Not offered") : [el("div.description", {}, text), offer(side)])));
}

function fileRow({ path, bytes }) {
  const sides = bytes.map((size, side) => (size === null ? none("Not there") : `${side && bytes[0] !== null ? "Another" : "A"} file of ${count(size, "byte")}`));
  return row(el("code", {}, path), sides);
}

const steering = ({ steering }) => (steering.length ? el("div.answer", {}, steering.map(({ step, text }) => el("p", {}, `Before step ${step}: ${text}`))) : none("None"));

function sameTools() {
  const caveat = state.agent?.tools.some((tool) => tool.on_demand) && " Of the tools on demand that a run did not load, only edits on this page are compared.";
  return el("p.hint", {}, "Both runs were offered the same tools, with the same descriptions.", caveat);
}

function sideBySide({ parent, runs, tools, files, is_latest }) {
  const earlier = el("button.link", { onclick: () => announce("open", parent), title: "Open its session" }, "The run before");
  const head = el("tr", {}, el("td"), el("th", { scope: "col" }, earlier), el("th", { scope: "col" }, "This run"));
  const body = [
    ...tools.map(toolRow),
    ...files.map(fileRow),
    runs.some((run) => run.steering.length) && row("Steering", runs.map(steering)),
    ...Object.entries(FACTS).map(([title, show]) => row(title, runs.map(show))),
  ];
  return el(
    "details",
    { open: is_latest },
    el("summary", {}, "The two runs, side by side"),
    el("table", {}, el("thead", {}, head), el("tbody", {}, body)),
    !tools.length && sameTools(),
  );
}

let latest = 0; // An answer that a later request has overtaken is dropped.
const refresh = reporting(async () => {
  const asked = ++latest;
  const compared = state.running ? null : await api("GET", here("/comparison"));
  if (asked === latest) fill($("comparison"), compared && sideBySide(compared));
});

on("leave", () => fill($("comparison")));

let wasRunning = false;
on("news", ({ start, items, running }) => {
  if (start === 0) fill($("comparison"));
  if (start === 0 || running !== wasRunning || (items.length && !running)) refresh();
  wasRunning = running;
});
