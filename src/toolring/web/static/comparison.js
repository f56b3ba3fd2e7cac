// A prompt that was run again, beside its first run.

import { announce, api, here, on, state } from "./api.js";
import { $, el, fill, money, number, reporting } from "./dom.js";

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

function sideBySide({ parent, runs, tools, is_latest }) {
  const earlier = el("button.link", { onclick: () => announce("open", parent), title: "Open its session" }, "The run before");
  const head = el("tr", {}, el("td"), el("th", { scope: "col" }, earlier), el("th", { scope: "col" }, "This run"));
  const body = [
    ...tools.map(({ name, descriptions }) => row(el("code", {}, name), descriptions.map((text) => text ?? none("Not offered")))),
    ...Object.entries(FACTS).map(([title, show]) => row(title, runs.map(show))),
  ];
  return el(
    "details",
    { open: is_latest },
    el("summary", {}, "The two runs, side by side"),
    el("table", {}, el("thead", {}, head), el("tbody", {}, body)),
    !tools.length && el("p.hint", {}, "Both runs were offered the same tools, with the same descriptions."),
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
