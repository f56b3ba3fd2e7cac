// One call and its result, as a card that fills in.

import { api, here, state } from "./api.js";
import { documentLink } from "./documents.js";
import { count, dateAndTime, el, fill, longText, openDialog } from "./dom.js";
import { answerForm, decisionForm } from "./waiting.js";

const argumentList = (pairs) => el("dl", {}, pairs.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
const duration = (seconds) => (seconds < 1 ? `${Math.max(Math.round(seconds * 1000), 1)} ms` : `${seconds.toFixed(1)} s`);

const FIRST_PAGE = { lines: 200, characters: 20_000 };
const LATER_PAGE = { lines: 2_000, characters: 200_000 };
const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** For an approval: each character that cannot be seen gives way to its number, as in a diff. */
const visible = (text) => text.replace(UNSEEN, (one) => `⟨U+${one.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);

/** A browser is slow to lay out a huge diff, so it comes a page at a time, above a count of what is left. */
export function pagedDiff(text) {
  const block = el("pre.block.diff", { tabindex: 0 });
  const [length, left] = [el("p.hint"), el("span.warning")];
  const more = el("div.row.left-out", {}, left, el("button", { onclick: () => addPage(LATER_PAGE) }, "Show more"));
  const lineCount = (part) => part.split("\n").length;
  const kinds = { "+": "added", "-": "removed", "@": "place" };
  let shown = 0;
  function addPage({ lines, characters }) {
    const page = text.slice(shown, shown + characters).split("\n", lines);
    for (const [at, line] of page.entries()) {
      const isHeader = block.children.length < 2 && /^(---|\+\+\+) /.test(line);
      // A page begins with the rest of the line at which the one before it ended, which may be nothing.
      if (at === 0 && shown) block.lastChild.append(line);
      else block.append(el(`span.${isHeader ? "place" : (kinds[line[0]] ?? "")}`, {}, line));
    }
    shown += page.join("\n").length;
    const rest = text.slice(shown);
    fill(left, `Not shown: ${count(lineCount(rest.replace(/^\n/, "")), "more line")} (${count(rest.length, "character")}).`);
    if (!rest) more.remove();
  }
  const node = el("div", {}, length, block, more);
  addPage(FIRST_PAGE);
  new ResizeObserver(() => {
    fill(length, block.scrollHeight > block.clientHeight + 1 && `The diff has ${count(lineCount(text), "line")}. Scroll it to see them.`);
  }).observe(block);
  return node;
}

export const attachments = ({ images, documents, index }) => [
  ...images.map((src) => el("img.picture", { src, alt: "An image in the conversation" })),
  ...documents.map((one, position) => documentLink(one, index, position)),
];

export class CallCard {
  constructor(call) {
    this.call = call;
    this.runs = [];
    this.given = el("div", {}, argumentList(call.arguments));
    this.record = el("ul.record.hint", { "aria-label": "Decisions and answers" });
    this.outcome = el("div.outcome");
    const head = el("header", {}, el("strong", {}, call.name), el("code.id", { title: "The call's id" }, call.id));
    this.node = el("article.call", { "data-call": call.id, "aria-label": `Call to ${call.name}` }, head, this.given, this.record, this.outcome);
    this.show("queued", el("p.hint", {}, state.readOnly && state.readOnly !== "recording" ? "The program has sent no result so far." : "Not started"));
  }

  /** The call as it last ran, or else as the model wrote it. */
  get latest() {
    return this.runs.at(-1) ?? this.call;
  }

  show(stage, ...children) {
    this.node.dataset.stage = stage;
    fill(this.outcome, ...children);
  }

  addToRecord(text, at) {
    this.record.append(el("li", {}, text, at && ` · ${dateAndTime(at)}`));
  }

  addChildWork(...nodes) {
    if (!this.childWork) this.outcome.before((this.childWork = el("div.child-work", { role: "group", "aria-label": "The agent's work" })));
    this.childWork.append(el("div", {}, ...nodes));
  }

  started(run) {
    const earlier = [...this.runs];
    this.runs.push(run);
    if (this.runs.some(({ changed }) => changed)) {
      const folded = (label, call) => el("details.earlier", {}, el("summary.hint", {}, `${label} ${call.name} with…`), argumentList(call.arguments));
      fill(
        this.given,
        argumentList(run.arguments),
        el("p.changed.hint.warning", {}, `The call was ${this.edit ? "edited" : "changed"}. It ran as ${run.name} with the arguments above.`),
        folded("The model asked for", this.call),
        earlier.map((one) => folded("It had already run as", one)),
      );
    }
    this.activity = el("div.activity");
    this.show("running", el("p.hint", {}, "Running…"), this.activity);
  }

  showActivity(...nodes) {
    if (this.activity) fill(this.activity, ...nodes);
  }

  refused() {
    this.runs.pop();
    this.show("queued", el("p.hint", {}, "Not run yet: its server needs a login."));
  }

  interrupted() {
    if (this.node.dataset.stage === "running") this.show("error", el("p.hint", {}, "It began, and has no result yet."));
  }

  asked(question) {
    const { arguments: given, preview, folder, note, repeat, again, edit } = question;
    const why = note || (repeat && "The same call was made before, and its outcome is unknown. It may take effect twice.");
    // An edit that this question does not carry was refused by the tool, so the user gets it back to correct.
    const refusedEdit = this.edit !== edit && this.edit;
    this.question = question;
    this.showArguments(given);
    this.show(
      "asking",
      el("p", {}, el("strong", {}, again ? "This call needs your approval again." : "This call needs your approval.")),
      why && el("p.note.warning", {}, why),
      folder && el("p.hint.folder", {}, "It acts on the real folder ", el("code", {}, folder)),
      preview && pagedDiff(preview.replace(/\n+$/, "")),
      decisionForm(question, refusedEdit),
    );
  }

  /** A forked session needs its own approval, so a call that was decided in its parent asks again. */
  askIfAmong(pending) {
    if (this.node.dataset.stage === "queued" && pending.includes(this.question?.question)) this.asked(this.question);
  }

  showArguments(given) {
    fill(this.given, argumentList(given.map(([name, value]) => [name, visible(value)])));
  }

  decided({ approved, by, at, reason, always, edit, arguments: edited }) {
    this.edit = edit;
    if (edit) this.showArguments(edited);
    const verdict = [approved ? "Approved" : "Denied", by && ` by ${by}`, edit && ", with edited arguments", always && ", for the rest of the session", reason && `: ${reason}`];
    this.addToRecord(verdict.filter(Boolean).join(""), at);
    this.show("queued", el("p.hint", {}, approved ? "It runs when the turn goes on." : "It will not run."));
  }

  deferred({ id, note, arguments: given }) {
    if (this.answer) return this.showAnswer(); // The answer was quicker than the tool.
    if (!this.runs.some(({ changed }) => changed)) fill(this.given, argumentList(given)); // Whole, since it may be a question.
    this.lateHint = el("p.hint", { hidden: true }, "The conversation went on without it. The model gets your answer as a late result.");
    this.show("deferred", el("p", {}, el("strong", {}, "This call waits for its result.")), note && el("p.note", {}, note), this.lateHint, answerForm(id));
  }

  /** The model was told that the call is still under way. */
  leftBehind() {
    if (this.lateHint) this.lateHint.hidden = false;
  }

  answered(answer) {
    this.answer = answer;
    this.addToRecord(answer.error ? "Answered with an error" : "Answered", answer.at);
    this.showAnswer();
  }

  showAnswer() {
    this.show("queued", el("pre", {}, this.answer.text), el("p.hint", {}, "The model gets this when the turn goes on."));
  }

  finished(result) {
    this.index = result.index;
    const verdict = result.unknown ? "Outcome unknown" : result.error ? "Error" : "Result";
    const facts = [count(result.characters, "character"), `~${count(result.tokens, "token")}`, result.seconds && duration(result.seconds)];
    const partial = result.characters > 200 || result.text.split("\n").length > 6;
    this.footer = el("footer", {}, el("span.verdict", {}, verdict), facts.filter(Boolean).map((fact) => el("span", {}, fact)));
    if (result.kind === "late") this.footer.append(el("span.badge", { title: "It came after the conversation had gone on" }, "late"));
    if (partial) this.offerWhole();
    this.show(result.error ? "error" : "done", el(partial ? "pre.partial" : "pre", {}, result.text), attachments(result), this.footer);
  }

  trimmed(sent) {
    if (!this.footer) return; // Only the notice that the call is under way was trimmed.
    this.offerWhole();
    this.whole.before(el("span.badge", { title: "The model can get the rest with read_result" }, `trimmed to ${count(sent, "character")}`));
  }

  cleared() {
    if (!this.footer) return;
    this.offerWhole();
    this.clearedBadge ??= el("span.badge", { title: "The model is now sent a stub, and can get the result with read_result" }, "cleared");
    this.whole.before(this.clearedBadge);
  }

  offerWhole() {
    this.whole ??= el("button.link", { onclick: () => this.openWhole() }, "Show whole");
    this.footer.append(this.whole);
  }

  async openWhole() {
    const { text, sent, stub } = await api("GET", here(`/items/${this.index}`));
    const asSent = sent && el("details", {}, el("summary", {}, "What the model was sent"), longText(sent));
    const asCleared = stub && el("details", {}, el("summary", {}, "What the model is sent since it was cleared"), longText(stub));
    openDialog(`Result of ${this.call.name}`, asSent, asCleared, longText(text));
  }
}
