// The composer, and what can be done to a session.

import { api, blobAt, here, leftAlone, on, run, send, state } from "./api.js";
import { withDocuments } from "./documents.js";
import { $, closeDialog, download, el, openDialog, reporting, shorten, toast } from "./dom.js";
import { withDraft } from "./draft.js";
import { openNewSession } from "./sessions.js";

const IDLE_HINT = $("prompt").placeholder;
const EXPORTS = { markdown: "md", anthropic: "json", "openai-chat": "json", journal: "jsonl" };

/** The server refuses these if the session is no longer as this page shows it. */
const changeHistory = (action) => api("POST", here(`/${action}`), { revision: state.revision });

function report(what, exceptions) {
  if (exceptions.length) openDialog(what, el("ul", {}, [...new Set(exceptions)].map((line) => el("li", {}, line))));
  else toast(what);
}

async function undo() {
  const undone = await changeHistory("undo");
  if (!undone) return toast("There is nothing to undo.");
  const what = undone.prompt === null ? "Took back the wipe." : `Took back: ${shorten(undone.prompt, 80)}`;
  report(what, [...leftAlone(undone.kept), ...undone.effects.map(({ name }) => `Whatever ${name} did cannot be taken back.`)]);
}

async function redo() {
  const redone = await changeHistory("redo");
  if (!redone) return toast("There is nothing to redo.");
  report(redone.prompt === null ? "Wiped again." : `Brought back: ${shorten(redone.prompt, 80)}`, leftAlone(redone.kept));
}

async function wipe() {
  await changeHistory("wipe");
  toast("Wiped. Undo brings it back.");
}

function offerExport() {
  const { session } = state;
  const save = (format) => async () => {
    closeDialog();
    download(`${session}.${EXPORTS[format]}`, await blobAt(here(`/export?format=${format}`, session)));
  };
  const buttons = Object.keys(EXPORTS).map((format) => el("button", { onclick: save(format) }, format));
  openDialog("Export this session", el("p.hint", {}, "As text to read, as a provider's request body, or as the whole journal."), el("div.row", {}, buttons));
}

function offerDelete() {
  const { session, revision } = state;
  async function remove() {
    closeDialog();
    await api("DELETE", here("", session), { revision });
    if (session === state.session) await openNewSession();
  }
  openDialog("Delete this session?", el("p", {}, "Its conversation, virtual files and bill go for good."), el("button.danger", { onclick: remove }, "Delete for good"));
}

const COMMAND = /^\/[^/\s]*(\s|$)/; // A first word with a second slash in it is a path.

function obey(text) {
  const command = { "/undo": undo, "/redo": redo, "/wipe": wipe }[text.toLowerCase()];
  if (command) return command();
  throw new Error(`There is no command ${shorten(text, 40)}. There are /undo, /redo and /wipe. To begin a prompt with a slash, type two.`);
}

function submit(text) {
  const { session, running } = state;
  const prompt = text.startsWith("//") ? text.slice(1) : text;
  if (COMMAND.test(text)) return obey(text);
  return running ? run(here("/steer"), { prompt }) : withDocuments((documents) => send(prompt, documents, session));
}

const stop = () => api("POST", here("/stop"));
for (const [id, action] of Object.entries({ undo, redo, wipe, stop, export: offerExport, delete: offerDelete, "dialog-close": closeDialog })) {
  $(id).addEventListener("click", reporting(action));
}
// The second click of a double click must do nothing. It would repeat an action, or hit the Stop that has replaced Send.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(.repeats)")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
let isBusy = false;
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && event.target.closest("button")) event.preventDefault();
  // In a dialog, an input method or another text field, Esc is meant for that and nothing else.
  const isForAnother = $("dialog").open || event.isComposing || event.target.matches(":read-write:not(#prompt), select");
  if (event.key === "Escape" && isBusy && !isForAnother) $("stop").click();
});
// Until the server answers or has news, it is not known whether more text would begin a turn or steer one. It stays in the box.
const unanswered = new Set(); // The states of the page in which text was sent.
async function submitDraft() {
  const now = JSON.stringify([state.session, state.running, state.revision]);
  if (unanswered.has(now)) return;
  unanswered.add(now);
  await withDraft(submit).finally(() => unanswered.delete(now));
}
$("composer").addEventListener("submit", reporting(submitDraft));
$("prompt").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
});

function showControls({ running, calling, elsewhere, end, can_redo }) {
  isBusy = Boolean(running || calling);
  $("prompt").placeholder = running ? "Type and press Enter to steer this turn" : IDLE_HINT;
  $("stop").hidden = !(isBusy || elsewhere);
  $("send").hidden = running;
  for (const id of ["undo", "wipe", "delete"]) $(id).disabled = isBusy || !end;
  $("redo").disabled = isBusy || !can_redo;
  $("export").disabled = !end;
}

on("news", showControls);
on("leave", () => showControls({}));
