// The text in the prompt box. Each session has its own.

import { on, state } from "./api.js";
import { $ } from "./dom.js";

const box = $("prompt");
const others = new Map(); // By session.
let owner = null;

/** Puts text that was not sent after all back before whatever has been typed since. */
export function giveBack(text, session) {
  const before = (typed) => (typed ? `${text}\n${typed}` : text);
  if (session === owner) box.value = before(box.value);
  else others.set(session, before(others.get(session)));
}

/** Empties the box at once, since the user may type on, and calls `send` with its text. If that fails, the text comes back. */
export async function withDraft(send) {
  const [text, session] = [box.value.trim(), owner];
  if (!text) return;
  box.value = "";
  try {
    await send(text);
  } catch (error) {
    giveBack(text, session);
    throw error;
  }
}

on("leave", () => {
  // What is typed before the first session has opened is meant for that one.
  if (owner !== null) {
    others.set(owner, box.value);
    box.value = others.get(state.session) ?? "";
  }
  owner = state.session;
});
