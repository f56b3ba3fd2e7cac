// Building the page. Strings only ever become text nodes, so nothing that a model or a file says is markup.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter((child) => child || child === 0);

/** el("button.primary", { onclick }, "Send"). Children that are false, null or empty are left out. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), reporting(value));
    else if (value === true) node.setAttribute(key, "");
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of present(children)) node.append(child);
  return node;
}

/** Ends a handler in silence: it was to show something of a session that the page has left. */
export class Outdated extends Error {}

/** A handler whose failure is shown, not lost. */
export function reporting(handler) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    try {
      await handler(event);
    } catch (error) {
      if (!(error instanceof Outdated)) toast(error.message, true);
    }
  };
}

let toastTimer;
export function toast(message, isError = false) {
  // A notice takes a row of its own, so that it covers nothing. An open dialog would hide a row of the page.
  ($("dialog").open ? $("dialog-body") : document.querySelector(".layout")).after($("toast"));
  fill($("toast"), el(isError ? "p.error" : "p", {}, message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("toast")), isError ? 8000 : 4000);
}

export function openDialog(title, ...body) {
  fill($("dialog-title"), title);
  fill($("dialog-body"), ...body);
  if (!$("dialog").open) $("dialog").showModal();
}

// A notice outlasts the dialog that it was shown in.
$("dialog").addEventListener("close", () => document.querySelector(".layout").after($("toast")));

export const closeDialog = () => $("dialog").close();

export function download(name, blob) {
  const url = URL.createObjectURL(blob);
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

const PAGE_OF_TEXT = 200_000;

/** Text of any length. A browser is slow to lay out megabytes, so it comes a page at a time. */
export function longText(text) {
  const block = el("pre.block", { tabindex: 0 });
  let shown = 0;
  const more = el("button", { onclick: addPage }, "Show more");
  function addPage() {
    block.append(text.slice(shown, (shown += PAGE_OF_TEXT)));
    more.hidden = shown >= text.length;
  }
  addPage();
  return el("div", {}, block, more);
}

export function progressBar({ message, share, left, note }) {
  const percent = share == null ? "" : ` ${Math.round(share * 100)}%`;
  return el("div.progress", {}, el("span", {}, message, percent, left && `, ${left}`), el("progress", { value: share, "aria-label": message }), note && el("p", {}, note));
}

export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export const number = (value) => (value == null ? "?" : value.toLocaleString("en"));
export const count = (value, thing) => `${number(value)} ${thing}${value === 1 ? "" : "s"}`;

export const dateAndTime = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function money(dollars) {
  if (dollars == null) return "unknown";
  const size = Math.abs(dollars);
  if (size > 0 && size < 0.00005) return "<$0.0001";
  const digits = size >= 1 || size === 0 ? 2 : 4;
  return `${dollars < 0 ? "−" : ""}$${size.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}
