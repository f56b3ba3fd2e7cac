// Talking to the server, and the state that all modules share.

import { el, openDialog, Outdated } from "./dom.js";

const address = new URL(location.href);
if (address.searchParams.has("token")) {
  // Kept for a reload or a second tab, and out of the address bar and its history.
  localStorage.setItem("token", address.searchParams.get("token"));
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// Tabs share the stored token. Each keeps the one it began with, so a restarted server refuses it until it has caught up.
let token = localStorage.getItem("token");

/** Waits until another tab has been opened with another token, and takes that. */
export async function renewToken() {
  while (localStorage.getItem("token") === token) await new Promise((resolve) => addEventListener("storage", resolve, { once: true }));
  token = localStorage.getItem("token");
}

// `frozen`: the page has lost touch with the server, so what it shows may be out of date.
export const state = { session: null, agent: null, running: false, revision: null, readOnly: null, frozen: false };

const bus = new EventTarget();
export const on = (name, listener) => bus.addEventListener(name, (event) => listener(event.detail));
export const announce = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

async function request(method, path, body, signal) {
  if (state.frozen && method !== "GET") throw new Error("This tab has lost touch with the server, so nothing was done.");
  const headers = { Authorization: `Bearer ${token}`, "Idempotency-Key": crypto.randomUUID() };
  const payload = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  let response;
  try {
    response = await fetch(`/api/${path}`, { method, headers, body: payload, signal });
  } catch {
    throw new Error("The server does not answer. Is toolring web still running?");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The server failed (${response.status}).`), { status: response.status });
}

const underWay = new Map();

/** Gives what `work` gives, unless the page has gone to another session by then. */
export async function whileHere(work) {
  const { session } = state;
  const outcome = await work;
  if (session !== state.session) throw new Outdated();
  return outcome;
}

export const blobAt = async (path) => (await request("GET", path)).blob();

/**
 * What is read of a session is given only while the page shows it.
 * An action that is asked for again before the server has answered is sent once.
 */
export function api(method, path, body, signal) {
  const ask = async () => (await request(method, path, body, signal)).json();
  if (method === "GET" && path.startsWith("sessions/")) return whileHere(ask());
  if (method !== "POST") return ask();
  const action = JSON.stringify([path, body]);
  if (!underWay.has(action)) underWay.set(action, ask().finally(() => underWay.delete(action)));
  return underWay.get(action);
}

/** An action that waits for anything before it calls this must note its session first, and pass it. */
export const here = (path = "", session = state.session) => `sessions/${encodeURIComponent(session)}${path}`;

let refreshesAsked = 0;
let refreshShown = 0;

export async function refreshAgent() {
  const [session, number] = [state.session, ++refreshesAsked];
  const agent = await (await request("GET", here("/agent"))).json();
  if (session !== state.session || number < refreshShown) return; // An answer may overtake an older one.
  refreshShown = number;
  state.agent = agent;
  announce("agent", agent);
}

let saveLimits;
export const saveLimitsWith = (save) => (saveLimits = save);

/** For each action that may start a turn or go on with one. It fails if a limit in view is refused. */
export async function run(path, body) {
  await saveLimits();
  return api("POST", path, body);
}

export const send = (prompt, documents, session) => run(here("/turn", session), { prompt, documents });

/** A line for each file that an undo, a redo or a fork did not touch. */
export const leftAlone = (kept) => Object.entries(kept).map(([path, reason]) => `${path} was left alone: ${reason}`);

export async function fork(where, session = state.session) {
  const path = here("/fork", session);
  const { id, kept, notes } = await (where.again ? run(path, where) : api("POST", path, where));
  if (session === state.session) announce("open", id);
  const left = [...leftAlone(kept), ...notes];
  if (left.length) openDialog("Check these files", el("ul", {}, left.map((line) => el("li", {}, line))));
}

export async function changeTool(name, change) {
  await api("PUT", "tool", { name, ...change });
  await refreshAgent();
}

/** Runs `work` now, and at most once more after each pause, however often it is called. */
export function throttled(work, pause) {
  let busy = false;
  let again = false;
  return async function call() {
    again = busy;
    if (busy) return;
    busy = true;
    await work().catch(() => {}); // The banner tells of a server that is gone.
    await new Promise((resolve) => setTimeout(resolve, pause));
    busy = false;
    if (again) call();
  };
}
