// The forms on the card of a call that waits: for a decision, or for its result.

import { announce, api, here, run, state } from "./api.js";
import { el, fill, toast } from "./dom.js";

// What was typed and not yet accepted, by session and question. It outlasts a redraw of the transcript.
const drafts = new Map();

function draftBox(name, key, attributes) {
  const box = el(name, { ...attributes, oninput: () => drafts.set(key, box.value) });
  box.value = drafts.get(key) ?? "";
  return box;
}

/** A handler that sends an action, on which the turn may go on. A refusal is shown on the card, and the form is kept. */
function sending(action, body, key, refusal) {
  return async () => {
    const path = here(action);
    fill(refusal);
    try {
      const sent = await run(path, body());
      drafts.delete(key);
      if (action === "/answer") announce("answered");
      if (sent?.queued) toast("Sent. The model gets it at its next step.");
    } catch (error) {
      if (error.status !== 400 || !refusal.isConnected) throw error; // The card may have been drawn again meanwhile.
      fill(refusal, el("p.error", { role: "alert" }, error.message));
    }
  };
}

/** `edit` is the text of arguments that the user gave before, and that the tool refused. */
export function decisionForm({ question, name, index, repeat }, edit) {
  const key = JSON.stringify([state.session, "arguments", question]);
  if (edit && !drafts.has(key)) drafts.set(key, edit);
  const editor = draftBox("textarea.code.grows", key, { "aria-label": "Arguments, as JSON", spellcheck: "false" });
  const reason = el("input", { "aria-label": "Reason for denying", placeholder: "Reason for a no (optional)" });
  const always = el("input", { type: "checkbox" });
  const refusal = el("div.refusal");
  const yes = () => ({ call_id: question, approve: true, always: always.checked, arguments: editor.hidden ? null : editor.value });
  const no = () => ({ call_id: question, approve: false, reason: reason.value });
  const approve = el("button.primary", { onclick: sending("/decide", yes, key, refusal) });
  const deny = el("button", { onclick: sending("/decide", no, key, refusal) }, "Deny");
  const toggle = el("button", { onclick: () => (editor.hidden ? beginEdit() : discardEdit()) });

  function showEditor(shown) {
    editor.hidden = !shown;
    fill(approve, shown ? "Approve as edited" : "Approve");
    fill(toggle, shown ? "Discard the edit" : "Edit arguments");
  }
  async function beginEdit() {
    editor.value = (await api("GET", here(`/items/${index}`))).arguments;
    showEditor(true);
    editor.focus();
  }
  function discardEdit() {
    drafts.delete(key);
    fill(refusal);
    showEditor(false);
  }

  showEditor(drafts.has(key));
  return el(
    "div.form.decision",
    {},
    editor,
    refusal,
    // A repeat is asked about whatever was allowed, so the offer would mislead there.
    !repeat && el("label.hint", {}, always, ` Allow ${name} for the rest of this session`),
    el("div.row", {}, approve, toggle, deny, reason),
  );
}

export function answerForm(id) {
  const key = JSON.stringify([state.session, "answer", id]);
  const refusal = el("div.refusal");
  const answer = (is_error) => sending("/answer", () => ({ call_id: id, text: box.value, is_error }), key, refusal);
  const send = el("button.primary", { onclick: answer(false) }, "Answer");
  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) send.click();
  }
  const box = draftBox("textarea.grows", key, { "aria-label": "Your answer", placeholder: "Your answer, which is the call's result", onkeydown: sendOnEnter });
  return el("div.form", {}, box, refusal, el("div.row", {}, send, el("button", { onclick: answer(true) }, "Answer as an error")));
}
