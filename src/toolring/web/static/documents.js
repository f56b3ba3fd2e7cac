// PDFs: attaching them to a prompt, and showing one.

import { blobAt, here, on, state, whileHere } from "./api.js";
import { $, count, download, el, fill, openDialog } from "./dom.js";

const MOST_BYTES = 7_000_000; // In base64 they must fit into one request to the server.

/** The type is set here, so that the browser never takes the bytes for a page. */
export function pdfViewer(name, blob) {
  const src = URL.createObjectURL(new Blob([blob], { type: "application/pdf" }));
  $("dialog").addEventListener("close", () => URL.revokeObjectURL(src), { once: true });
  return el("iframe.pdf", { src: `${src}#navpanes=0`, title: name });
}

export const isPdf = async (blob) => (await blob.slice(0, 1024).text()).includes("%PDF-");

/** The document at `position` in the item at `index`. The result of a call by hand is not stored, and has no index. */
export function documentLink({ name, bytes }, index, position) {
  async function open() {
    const blob = await whileHere(blobAt(here(`/items/${index}/documents/${position}`)));
    openDialog(name, el("div.row", {}, el("button", { onclick: () => download(name, blob) }, "Download")), pdfViewer(name, blob));
  }
  return el("p.hint.document", {}, "PDF: ", index === undefined ? name : el("button.link", { onclick: open }, name), `, ${count(bytes, "byte")}`);
}

const attached = new Map(); // By session: the files for its next prompt.
const waitingIn = (session) => attached.get(session) ?? [];
const chips = el("ul.attached", { "aria-label": "Attached to the next prompt" });
const picker = el("input", { type: "file", accept: ".pdf,application/pdf", multiple: true, hidden: true, onchange: attach });
$("prompt").before(chips);
$("stop").before(el("button.quiet.attach", { type: "button", onclick: () => picker.click() }, "Attach PDF"), picker);

function showWaiting() {
  const { session } = state;
  const remove = (file) => el("button.link", { type: "button", "aria-label": `Remove ${file.name}`, onclick: () => detach([file], session) }, "×");
  fill(chips, waitingIn(session).map((file) => el("li", {}, file.name, remove(file))));
}

function detach(files, session) {
  attached.set(session, waitingIn(session).filter((file) => !files.includes(file)));
  showWaiting();
}

async function attach() {
  const [files, session] = [[...picker.files], state.session];
  picker.value = "";
  for (const file of files) {
    if (!(await isPdf(file))) throw new Error(`${file.name} is not a PDF. Other files can be uploaded under Files.`);
    const bytes = waitingIn(session).reduce((sum, { size }) => sum + size, file.size);
    if (bytes > MOST_BYTES) throw new Error(`${file.name} was not attached: a prompt takes ${MOST_BYTES / 1e6} MB of PDFs at most.`);
    attached.set(session, [...waitingIn(session), file]);
    showWaiting();
  }
}

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read any more. Attach it again.`));
    reader.readAsDataURL(file);
  });

/** Calls `send` with the attached documents. They stay attached unless it succeeds. */
export async function withDocuments(send) {
  const { session } = state;
  const sent = waitingIn(session);
  await send(await Promise.all(sent.map(encoded)));
  detach(sent, session);
}

on("leave", showWaiting);
on("news", ({ running }) => (chips.title = running ? "These go with the next prompt, and not with text that steers this turn." : ""));
