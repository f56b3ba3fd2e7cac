// The virtual workspace: a tree, a viewer, what each turn changed, upload and download.

import { api, blobAt, here, on, state, throttled, whileHere } from "./api.js";
import { openChange } from "./changes.js";
import { isPdf, pdfViewer } from "./documents.js";
import { closeDialog, count, download, el, fill, longText, openDialog, shorten } from "./dom.js";

const PICTURES = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp" };

const tree = el("div.tree");
const changes = el("div.changes");
const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: upload });
const uploading = el("button", { onclick: pick }, "Upload");
export const node = el("div", {}, tree, uploading, picker, changes);
let turn = null;
const sinceUpload = new Map(); // By path: the indexes of the changes to an uploaded file.
let pickedFor = null; // The session in which the picker was opened.

const fileAt = (path, session) => here(`/file?path=${encodeURIComponent(path)}`, session);

function pick() {
  pickedFor = state.session;
  picker.click();
}

async function upload() {
  const [files, session] = [[...picker.files], pickedFor ?? state.session];
  pickedFor = null;
  picker.value = "";
  const clashes = [];
  try {
    for (const file of files) if (!(await api("PUT", fileAt(file.name, session), file)).stored) clashes.push(file);
  } finally {
    if (clashes.length) offerToReplace(clashes, session);
  }
}

function offerToReplace(files, session) {
  async function replace() {
    closeDialog();
    for (const file of files) await api("PUT", `${fileAt(file.name, session)}&replace`, file);
  }
  openDialog(
    `Replace ${count(files.length, "file")}?`,
    el("p", {}, "The session has other content under the same name. Undo takes back a replacement."),
    el("ul", {}, files.map(({ name }) => el("li", {}, el("code", {}, name)))),
    el("div.row", {}, el("button.danger", { onclick: replace }, "Replace"), el("button", { onclick: closeDialog }, "Keep what is there")),
  );
}

async function view(path) {
  const blob = await whileHere(blobAt(fileAt(path)));
  const picture = PICTURES[path.split(".").at(-1).toLowerCase()];
  const text = await whileHere(blob.text());
  let body = text.includes("\0") ? el("p.empty", {}, "This is not a text file.") : longText(text);
  if (picture) {
    const src = URL.createObjectURL(new Blob([blob], { type: `image/${picture}` }));
    body = el("img.picture", { src, alt: path, onload: () => URL.revokeObjectURL(src) });
  }
  if (path.toLowerCase().endsWith(".pdf") && (await whileHere(isPdf(blob)))) body = pdfViewer(path, blob);
  const later = sinceUpload.get(path) ?? [];
  const compare = later.length > 0 && el("button", { onclick: () => openChange(path, later[0], later.at(-1)) }, "What changed since the upload");
  const save = el("button", { onclick: () => download(path.split("/").at(-1), blob) }, "Download");
  openDialog(path, el("div.row", {}, save, compare, el("span.hint", {}, count(blob.size, "byte"))), body);
}

function branch(files, depth) {
  const groups = Map.groupBy(files, ({ path }) => path.split("/")[depth]);
  const entry = ([name, inside]) =>
    inside[0].path.split("/").length === depth + 1
      ? el("li", {}, el("button.link", { onclick: () => view(inside[0].path) }, name), el("span.amount", {}, count(inside[0].bytes, "byte")))
      : el("li", {}, el("details", { open: true }, el("summary", {}, `${name}/`), branch(inside, depth + 1)));
  return el("ul", {}, [...groups].map(entry));
}

export const refresh = throttled(async () => {
  if (!node.checkVisibility()) return;
  const files = await api("GET", here("/files"));
  const folder = !state.readOnly && state.agent?.folder;
  uploading.hidden = Boolean(folder || state.readOnly);
  const empty = folder ? `The tools work in the real folder ${folder}.` : "No virtual files yet. They live in the session, and not on your disk.";
  fill(tree, files.length ? branch(files, 0) : el("p.empty", {}, empty));
}, 200);

/** A turn's changes to one file are listed once, and shown as one diff. A move stands alone. */
function addChange({ index, path, gone, moved_to }) {
  if (turn.isUpload) sinceUpload.set(path, []);
  else sinceUpload.get(path)?.push(index);
  if (!turn.node.parentNode) changes.append(turn.node);
  if (changes.children.length === 1) changes.prepend(el("h3", {}, "What each turn changed"));
  if (moved_to) {
    for (const either of [path, moved_to]) turn.files.delete(either);
    return turn.list.append(el("li", {}, `${path} was moved to ${moved_to}`));
  }
  if (!turn.files.has(path)) turn.files.set(path, { first: index, node: turn.list.appendChild(el("li")) });
  const { first, node } = turn.files.get(path);
  fill(node, el("button.link", { onclick: () => openChange(path, first, index) }, path), gone && el("span.badge", {}, "gone"));
}

function forgetChanges() {
  fill(changes);
  sinceUpload.clear();
}

on("news", ({ start, items }) => {
  if (start === 0) forgetChanges();
  for (const item of items) {
    if (item.kind === "wiped") forgetChanges();
    if (item.kind === "file") addChange(item);
    if (item.kind === "prompt" || item.kind === "by-hand") {
      const list = el("ul");
      turn = { list, files: new Map(), node: el("section", {}, el("p.hint", {}, shorten(item.text, 120)), list) };
    }
    // An upload is one change. What follows it belongs to the turn that it interrupted.
    if (turn) turn.isUpload = item.kind === "by-hand" && item.text.startsWith("uploaded ");
  }
  if (start === 0 || items.some(({ kind }) => kind === "file" || kind === "wiped")) refresh();
});
on("agent", refresh);
on("leave", () => (forgetChanges(), fill(tree)));
