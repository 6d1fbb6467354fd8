// Reports an agent's recalls and writes to `memobs serve --ingest`. Run it with Node 22.18 or later:
//   MEMOBS_ENDPOINT=http://127.0.0.1:9477 node examples/with_typescript.mts
const url = `${process.env.MEMOBS_ENDPOINT ?? "http://127.0.0.1:9477"}/v1/events`;
const headers = {
  "Content-Type": "application/x-ndjson",
  Authorization: `Bearer ${process.env.MEMOBS_INGEST_TOKEN ?? ""}`,
};
const waiting: string[] = [];
let sending = Promise.resolve();

function record(event: { type: "recall" | "decision" | "outcome"; [field: string]: unknown }): void {
  // With an id of its own, an event counts once however often it is sent.
  const line = JSON.stringify({ at: Date.now() / 1000, event_id: crypto.randomUUID(), ...event });
  if (waiting.length < 50_000) waiting.push(line);
}

async function send(): Promise<void> {
  while (waiting.length) {
    const batch = waiting.slice(0, 500);
    const signal = AbortSignal.timeout(10_000);
    const reply = await fetch(url, { method: "POST", headers, body: batch.join("\n"), signal });
    const text = await reply.text();
    if (reply.status === 429 || reply.status >= 500) return; // The next flush sends them again.
    if (!reply.ok || JSON.parse(text).bad.length) console.warn(`memobs refused events: ${text}`);
    waiting.splice(0, batch.length);
  }
}

const flush = () => (sending = sending.then(send).catch((error) => console.warn(`memobs: ${error}`)));
setInterval(flush, 2_000).unref();

// Your agent's memory goes here.
const memories: { id: string; text: string; owner: string }[] = [];

function remember(text: string, owner: string, turn: string): void {
  const known = memories.find((memory) => memory.owner === owner && memory.text === text);
  const id = known?.id ?? crypto.randomUUID();
  if (!known) memories.push({ id, text, owner });
  const decision = known ? { op: "NOOP", cause: "duplicate" } : { op: "ADD" };
  record({ type: "decision", ...decision, id, text, owner, turn });
}

function buildPrompt(query: string, owner: string, turn: string): string {
  const hits = memories.filter((memory) => memory.owner === owner);
  const injected = hits.slice(0, 1);
  record({ type: "recall", query, hits, injected: injected.map((hit) => hit.id), owner, turn });
  return `You know: ${injected.map((hit) => hit.text).join("; ")}\nUser: ${query}`;
}

for (const fact of ["Lives in Taipei", "Has a cat", "Lives in Taipei"]) remember(fact, "u-42", "t-1");
console.log(buildPrompt("Where do I live?", "u-42", "t-2"));
await flush();
