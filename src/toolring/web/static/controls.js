// The composer, the limits, and what can be done to a session.

import { api, here, on, refreshAgent, request, send, state } from "./api.js";
import { $, closeDialog, download, el, openDialog, reporting, toast } from "./dom.js";
import { openNewSession } from "./sessions.js";

const IDLE_HINT = $("prompt").placeholder;
const EXPORTS = { markdown: "md", anthropic: "json", "openai-chat": "json", journal: "jsonl" };

async function undo() {
  const undone = await api("POST", here("/undo"));
  if (!undone) return toast("There is nothing to undo.");
  const what = undone.prompt === null ? "Took back the wipe." : `Took back: ${undone.prompt.slice(0, 80)}`;
  const left = [
    ...Object.entries(undone.kept).map(([path, reason]) => `${path} was left alone: ${reason}`),
    ...undone.effects.map(({ name }) => `Whatever ${name} did cannot be taken back.`),
  ];
  if (left.length) openDialog(what, el("ul", {}, [...new Set(left)].map((line) => el("li", {}, line))));
  else toast(what);
}

async function wipe() {
  await api("POST", here("/wipe"));
  toast("Wiped. Undo brings it back.");
}

function offerExport() {
  const save = (format) => async () => {
    download(`${state.session}.${EXPORTS[format]}`, await (await request("GET", here(`/export?format=${format}`))).blob());
    closeDialog();
  };
  const buttons = Object.keys(EXPORTS).map((format) => el("button", { onclick: save(format) }, format));
  openDialog("Export this session", el("p.hint", {}, "As text to read, as a provider's request body, or as the whole journal."), el("div.row", {}, buttons));
}

function offerDelete() {
  async function remove() {
    await api("DELETE", here());
    closeDialog();
    await openNewSession();
  }
  openDialog("Delete this session?", el("p", {}, "Its conversation, virtual files and bill go for good."), el("button.danger", { onclick: remove }, "Delete for good"));
}

const COMMAND = /^\/[^/\s]*(\s|$)/; // A first word with a second slash in it is a path.

function obey(text) {
  const command = { "/undo": undo, "/wipe": wipe }[text.toLowerCase()];
  if (command) return command();
  throw new Error(`There is no command ${text.slice(0, 40)}. There are /undo and /wipe. To begin a prompt with a slash, type two.`);
}

async function steer(prompt) {
  await api("POST", here("/steer"), { prompt });
  toast("Sent. The model gets it at its next step.");
}

async function submit() {
  const text = $("prompt").value.trim();
  if (!text) return;
  await savingLimits;
  const prompt = text.startsWith("//") ? text.slice(1) : text;
  if (COMMAND.test(text)) await obey(text);
  else await (state.running ? steer(prompt) : send(prompt));
  if ($("prompt").value.trim() === text) $("prompt").value = "";
}

let savingLimits;
const saveLimits = reporting(async () => {
  const limits = { max_steps: $("max-steps").valueAsNumber, max_cost: $("budget").valueAsNumber };
  await api("PUT", "limits", limits).finally(refreshAgent); // An empty budget is NaN, which JSON sends as null.
});

const stop = () => api("POST", here("/stop"));
for (const [id, action] of Object.entries({ undo, wipe, stop, export: offerExport, delete: offerDelete, "dialog-close": closeDialog })) {
  $(id).addEventListener("click", reporting(action));
}
for (const id of ["max-steps", "budget"]) $(id).addEventListener("change", () => (savingLimits = saveLimits()));
// The box is cleared only once the server has its text, so a second Enter before then must not send it again.
let submitting;
$("composer").addEventListener("submit", reporting(() => (submitting ??= submit().finally(() => (submitting = null)))));
$("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state.running) $("stop").click();
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
});

on("agent", ({ max_steps, max_cost }) => {
  for (const [id, value] of [["max-steps", max_steps], ["budget", max_cost]]) {
    if (document.activeElement !== $(id)) $(id).value = value ?? "";
  }
});

on("news", ({ running, end }) => {
  $("prompt").placeholder = running ? "Type and press Enter to steer this turn" : IDLE_HINT;
  $("stop").hidden = !running;
  $("send").hidden = running;
  for (const id of ["undo", "wipe", "delete"]) $(id).disabled = running || !end;
  $("export").disabled = !end;
});
