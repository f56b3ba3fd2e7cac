// What a product does with the protocol's own client: browser tools, a question, an edited approval, and regenerating.
import { HttpAgent } from "@ag-ui/client";

const complaints = [], seen = { subagents: [] };
console.warn = (...words) => complaints.push(words.join(" "));
const newAgent = () => new HttpAgent({ url: process.argv[2], threadId: "chat" });
const agent = newAgent(), tools = [{ name: "locate", description: "Where the user is." }];
const add = (fields) => agent.addMessage({ id: crypto.randomUUID(), role: "user", ...fields });
const texts = () => agent.messages.map((message) => message.content).filter(Boolean);
const resume = (payload) => agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));

// Every request is delivered twice, as a proxy that retries would.
agent.fetch = async (url, init) => (await (await fetch(url, init)).text(), fetch(url, init));
let outcome, error;
const run = (fields) => agent.runAgent({ tools, ...fields }, {
  onRunFinishedEvent: ({ event }) => { outcome = event.outcome; },
  onRunErrorEvent: ({ event }) => { error = event.code; },
  onSubagentStartedEvent: ({ event }) => { seen.subagents.push(event.name); },
  onSubagentFinishedEvent: ({ event }) => { seen.subagents.push(event.outcome.type); },
});

for (const content of ["One.", "Two."]) { add({ content }); await run(); }
agent.setMessages(agent.messages.slice(0, -1));
await run();
seen.regenerated = texts();
agent.setMessages(agent.messages.slice(0, 2));
add({ content: "Too." });
await run();
seen.replaced = texts();
agent.setMessages([{ ...agent.messages[0], content: "Won." }]);
await run();
seen.edited = texts();

add({ content: "Refund." });
await run();
add({ role: "tool", toolCallId: outcome.pendingToolCallIds[0], content: "Oslo" });
await run();
seen.question = agent.pendingInterrupts[0].message;
await run({ resume: resume("It broke.") });
await run({ resume: resume({ approved: true, editedArgs: { dollars: 40 } }) });
seen.refunded = texts();
agent.setMessages(agent.messages.slice(0, 3));
await run();
seen.refused = [error, texts()];

const reloaded = newAgent();
reloaded.fetch = (url) => fetch(url);
await reloaded.runAgent();
console.log(JSON.stringify({ ...seen, messages: agent.messages, reloaded: reloaded.messages, complaints }));
