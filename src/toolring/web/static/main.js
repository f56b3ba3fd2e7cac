// Follows one session: asks the server for news, again and again, and announces it to the other modules.

import { announce, api, here, on, refreshAgent, renewToken, state } from "./api.js";
import "./activity.js";
import "./comparison.js";
import "./controls.js";
import { $, closeDialog, fill } from "./dom.js";
import "./layout.js";
import "./limits.js";
import "./logins.js";
import { followAddress } from "./overview.js";
import "./read_only.js";
import "./recording.js";
import { openNewSession } from "./sessions.js";
import "./transcript.js";
import "./unread.js";
import "./watching.js";

const LONGEST_POLL = 30_000; // The server answers within 20 seconds, even with no news.

let following = new AbortController();

function showBanner(text, isFrozen = false) {
  state.frozen = isFrozen;
  document.body.classList.toggle("frozen", isFrozen);
  fill($("banner"), text).hidden = !text;
}

async function follow(signal) {
  let last = null;
  let heardAt = Date.now();
  while (!signal.aborted) {
    try {
      const since = last ? `?${new URLSearchParams({ version: last.version, after: last.end, undone: last.undone })}` : "";
      const news = await api("GET", here(since), undefined, AbortSignal.any([signal, AbortSignal.timeout(LONGEST_POLL)]));
      heardAt = Date.now();
      // The tools may depend on how far the conversation has come.
      const isStale = last?.settings !== news.settings || (state.running && !news.running);
      if (isStale) await refreshAgent().catch(({ message }) => (news.live.error ??= message));
      if (signal.aborted) return;
      last = news;
      state.running = news.running;
      state.revision = news.revision;
      state.readOnly = news.read_only;
      showBanner("");
      announce("news", news);
    } catch (error) {
      if (signal.aborted) return;
      const silence = error.status ? "" : ` It has been silent for ${Math.round((Date.now() - heardAt) / 1000)} s. Trying again…`;
      showBanner(error.message + silence, !error.status || error.status === 401);
      last = null;
      await (error.status === 401 ? renewToken() : new Promise((resolve) => setTimeout(resolve, 1500)));
    }
    // A browser has only six connections to one server, so a hidden tab gives up its own.
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

function followAfresh() {
  following.abort();
  following = new AbortController();
  follow(following.signal);
}

function open(id) {
  // Whatever was offered for the last session must not act on this one, not even while this one loads.
  closeDialog();
  Object.assign(state, { session: id, running: false, revision: null });
  announce("leave");
  followAfresh();
}

const inAddress = () => new URLSearchParams(location.search).get("session");

on("open", (id) => {
  history[inAddress() ? "pushState" : "replaceState"](null, "", `?session=${encodeURIComponent(id)}`);
  open(id);
});
// A frame of the recording takes the place of the last, with no blank page between and no entry in the history.
on("frame", (id) => {
  history.replaceState(null, "", `?session=${encodeURIComponent(id)}`);
  state.session = id;
  followAfresh();
});
addEventListener("popstate", () => inAddress() && open(inAddress()));

async function start() {
  if (inAddress()) {
    open(inAddress());
    followAddress();
  }
  const { mode, running } = await api("GET", "start");
  document.body.dataset.mode = mode;
  if (mode === "logs") $("session-order").value = "cost";
  if (state.session) return;
  if (mode !== "logs") return running ? announce("open", running) : openNewSession();
  const [dearest] = (await api("GET", "find?order=cost")).sessions;
  if (dearest) announce("open", dearest.id);
  announce("overview");
}

start().catch((error) => showBanner(error.message));
