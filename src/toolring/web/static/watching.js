// Under `toolring watch`, the page waits for the program's first conversation and opens it.

import { announce, api, on, state } from "./api.js";
import { $, el, fill } from "./dom.js";

const LOOK_AGAIN = 1000; // Milliseconds.

let hasLooked = new URLSearchParams(location.search).has("session"); // An address that names a session keeps it.

async function openFirstConversation(since) {
  const empty = state.session;
  while (state.session === empty) {
    const { sessions } = await api("GET", "find").catch(() => ({ sessions: [] })); // The banner tells of a server that is gone.
    if (sessions[0]?.updated >= since && state.session === empty && document.body.dataset.view !== "overview") return announce("open", sessions[0].id);
    await new Promise((resolve) => setTimeout(resolve, LOOK_AGAIN));
  }
}

on("agent", ({ watching_since }) => {
  if (!watching_since) return;
  fill(
    $("welcome"),
    el("h2", {}, "Watching for your program's requests"),
    el("p", {}, "Give it the first address that ", el("code", {}, "toolring watch"), " printed as its base URL. Each conversation appears under Sessions."),
  );
  if (!hasLooked) openFirstConversation(watching_since);
  hasLooked = true;
});
