// Clients that go on through every fault, and keep their own record of what they were told.
import { DEV_ADDRESS_ANNOTATION } from "../../shared/agones/names.ts";
import { fromFleet, restAllocator } from "../support/allocation.ts";
import { say } from "../support/game.ts";
import { serverManifest } from "../support/manifests.ts";
import { clientLoops } from "../support/under-faults.ts";

const PACE_MS = 150;
const SPARE = { gameServerSelectors: [{ matchLabels: { pool: "spare" } }] };

/** A development server has no process, so the matchmakers can be given hundreds. */
const spareServer = (name) =>
  serverManifest(
    { ports: [{ name: "default", portPolicy: "Static", hostPort: 7777, containerPort: 7777 }] },
    { name, labels: { pool: "spare" }, annotations: { [DEV_ADDRESS_ANNOTATION]: "127.0.0.1" } },
  );

/** Each entry's `askedMs` is when its request was made. */
export function startLoad(stack) {
  const told = { applied: [], allocations: [], unknown: [], labels: [], matches: [], complaints: [] };
  const { repeat, nextNumber, stop } = clientLoops(told.complaints);

  async function allocate(name, selector, ticket, askedMs) {
    const request = { ...selector, metadata: { labels: { ticket: String(ticket) } } };
    // A broken connection promises nothing.
    const { reply, message } = await restAllocator(stack.services[name].endpoints)(request).catch(() => ({}));
    if (reply) told.allocations.push({ name: reply.gameServerName, ticket: String(ticket), by: name, askedMs });
    if (message?.includes("may still take effect"))
      told.unknown.push({ ticket: String(ticket), answeredMs: Date.now() });
    return reply;
  }

  repeat(async (number, askedMs) => {
    const name = `spare-${number}`;
    const response = await stack.api("POST", "apply", spareServer(name)).catch(() => undefined);
    const text = await response?.text().catch(() => "");
    if (response?.ok) told.applied.push({ name, askedMs });
    else if (response && response.status < 503) told.complaints.push(text);
  }, PACE_MS);
  // Together they ask a little faster than servers come, so the two allocators compete for each.
  for (const name of ["allocator", "rival"]) {
    repeat((ticket, askedMs) => allocate(name, SPARE, ticket, askedMs), PACE_MS * 1.5);
  }

  /** Resolves with whether a real game was free. Its player then has it set one label after another. */
  async function startMatch() {
    const reply = await allocate("allocator", fromFleet("arena"), nextNumber(), Date.now());
    if (!reply) return false;
    const { gameServerName: name, address, ports } = reply;
    const tell = (text) => say(address, ports[0].port, text, { tries: 1, resendMs: 60_000 });
    told.matches.push({ name, tell });
    repeat(async (number, askedMs) => {
      const answer = await tell(`LABEL turn ${number}`);
      if (answer.startsWith("ACK")) told.labels.push({ name, value: String(number), askedMs });
      else told.complaints.push(`${name}: ${answer}`);
    }, PACE_MS * 2);
    return true;
  }

  return { told, startMatch, stop };
}
