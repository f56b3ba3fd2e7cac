// Drives the protocol's own client, which checks the shape and order of every event. It prints what the client holds.
import { HttpAgent } from "@ag-ui/client";

const complaints = [], seen = {};
console.warn = (...words) => complaints.push(words.join(" "));
const newAgent = () => new HttpAgent({ url: process.argv[2], threadId: "chat" });
const agent = newAgent();
const say = (content) => agent.addMessage({ id: crypto.randomUUID(), role: "user", content });

// Ends each response after one more piece of content, as a bad connection would.
let lastId;
async function dropping(url, init) {
  const response = await fetch(url, { ...init, headers: { ...init.headers, ...(lastId && { "Last-Event-ID": lastId }) } });
  const frames = (await response.text()).split(/(?<=\n\n)/);
  const kept = frames.slice(0, frames.findIndex((frame) => /_CONTENT|_ARGS|_RESULT|RUN_FINISHED/.test(frame)) + 1);
  lastId = kept.at(-1).match(/^id: (.*)/)[1];
  return new Response(kept.join(""), { headers: response.headers });
}

say("Refund A.");
await agent.runAgent();
seen.interrupts = agent.pendingInterrupts;
const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved: true } }));
await agent.runAgent({ resume });
seen.unsettled = agent.pendingInterrupts.length;  // That run fails, so the client must send its answers again.
await agent.runAgent({ resume });

say("Fail.");
await agent.runAgent({}, { onRunErrorEvent: ({ event }) => { seen.error = event.code; } });
await agent.runAgent();

say("Drop.");
agent.fetch = dropping;
seen.connections = 0;
for (let ended = false; !ended; seen.connections++) await agent.runAgent({}, { onRunFinishedEvent: () => { ended = true; } });
seen.messages = agent.messages;

const reloaded = newAgent();
reloaded.fetch = (url) => fetch(url);
await reloaded.runAgent();
console.log(JSON.stringify({ ...seen, reloaded: reloaded.messages, complaints }));
