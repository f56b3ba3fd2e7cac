// Each tool: its switch, its cost, its description to edit, its schema, and a way to call it by hand.

import { api, changeTool, fork, here, on, state, whileHere } from "./api.js";
import { attachments } from "./calls.js";
import { count, el, fill, longText, number, toast } from "./dom.js";
import { experiments } from "./welcome.js";

const summary = el("p.hint");
const list = el("ul.tools");
const breaking = el("details.break");
const failures = el("div.failed-servers");
const filter = el("input.tool-filter", { type: "search", "aria-label": "Filter the tools", placeholder: "Filter by name or description", oninput: applyFilter });
const matches = el("p.hint", { "aria-live": "polite" });
export const node = el("div", {}, failures, summary, filter, matches, list, breaking);
const rows = new Map();

function blankArguments({ properties = {}, required = [] }) {
  const blank = { number: 0, integer: 0, boolean: false, array: [], object: {} };
  return Object.fromEntries(required.map((name) => [name, properties[name]?.enum?.[0] ?? blank[properties[name]?.type] ?? ""]));
}

function editor({ name, description, schema, asks }) {
  const text = el("textarea", { rows: 4, "aria-label": `Description of ${name}` }, description);
  const given = el("textarea.code", { rows: 4, "aria-label": `Arguments for ${name}`, spellcheck: "false" }, JSON.stringify(blankArguments(schema), null, 2));
  const outcome = el("div", { role: "status" });
  // Only an edit is sent. Text that was merely shown would erase what another tab has saved since.
  let isEdited = false;
  text.addEventListener("input", () => (isEdited = true));
  on("agent", ({ tools }) => {
    const saved = tools.find((tool) => tool.name === name)?.description ?? text.value;
    if (!isEdited && text.value !== saved) text.value = saved;
  });

  async function save() {
    if (!isEdited) return;
    const typed = text.value;
    await changeTool(name, { description: typed });
    if (text.value === typed) isEdited = false;
  }

  async function reset() {
    await changeTool(name, { description: null });
    text.value = rows.get(name).tool.description;
  }

  async function runAgain() {
    const { session } = state;
    await save();
    await fork({ again: true }, session);
    toast("The last prompt runs again in a new session. When it ends, the two runs are shown side by side.");
  }

  async function call() {
    fill(outcome, el("p.hint", {}, "Running…"));
    const result = await whileHere(api("POST", here("/call"), { name, arguments: given.value })).finally(() => fill(outcome));
    fill(outcome, el(result.error ? "p.warning" : "p.hint", {}, result.error ? "Error" : "Result"), longText(result.text), attachments(result));
  }

  on("leave", () => fill(outcome));
  text.addEventListener("change", () => save().catch((error) => toast(error.message, true)));
  return el(
    "div.editor",
    {},
    el("h4", {}, "Description"), text,
    el("div.row", {}, el("button", { onclick: runAgain }, "Run the prompt again"), el("button.quiet", { onclick: reset }, "Reset")),
    el("h4", {}, "Schema"), longText(JSON.stringify(schema, null, 2)),
    el("h4", {}, "Call it by hand"), given,
    el("div.row", {}, el("button", { onclick: call }, asks ? "Approve and call" : "Call"), el("span.hint", {}, "It really runs. The model is not told.")),
    outcome,
  );
}

function makeRow({ name }) {
  const toggle = el("input", { type: "checkbox", role: "switch", "aria-label": name, onchange: () => changeTool(name, { on: toggle.checked }) });
  const row = { toggle, tokens: el("span.amount"), edited: el("span.badge", {}, "edited"), onDemand: el("span.badge.on-demand", {}, "on demand") };
  const details = el(
    "details",
    { ontoggle: () => details.children.length === 1 && details.append(editor(row.tool)) },
    el("summary", {}, el("code", {}, name), row.edited, row.onDemand, row.tokens),
  );
  row.node = el("li", { "data-tool": name }, toggle, details);
  return row;
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const tools = state.agent?.tools ?? [];
  const found = new Set(tools.filter(({ name, description }) => words.every((word) => `${name} ${description}`.toLowerCase().includes(word))));
  for (const tool of tools) rows.get(tool.name).node.hidden = !found.has(tool);
  fill(matches, words.length > 0 && `Showing ${number(found.size)} of ${count(tools.length, "tool")}.`);
}

function summaryOf(tools) {
  if (!tools.length) return "This agent has no tools.";
  const switchedOn = tools.filter((tool) => tool.on);
  const offered = switchedOn.filter((tool) => !tool.on_demand);
  const tokens = offered.reduce((sum, tool) => sum + tool.tokens, 0);
  const onDemand = switchedOn.length - offered.length;
  const cost = `${switchedOn.length} of ${tools.length} are on, and add about ${number(tokens)} tokens to every request.`;
  return onDemand ? `${cost} That leaves out ${count(onDemand, "tool")} on demand, which the model must first find and load.` : cost;
}

const failure = ({ reason }) => el("p.error", {}, reason);

on("agent", ({ tools, failed_servers }) => {
  fill(failures, failed_servers.map(failure));
  for (const tool of tools) {
    // A row is kept, so that an open editor and its focus survive.
    if (!rows.has(tool.name)) rows.set(tool.name, makeRow(tool));
    const row = Object.assign(rows.get(tool.name), { tool });
    row.toggle.checked = tool.on;
    row.edited.hidden = !tool.edited;
    row.onDemand.hidden = !tool.on_demand;
    row.tokens.textContent = count(tool.tokens, "token");
  }
  const wanted = tools.map(({ name }) => rows.get(name).node);
  if (wanted.length !== list.children.length || wanted.some((one, at) => one !== list.children[at])) fill(list, wanted);
  fill(summary, summaryOf(tools));
  applyFilter();
  if (!breaking.open) fill(breaking, el("summary", {}, "Break things on purpose"), experiments());
});
