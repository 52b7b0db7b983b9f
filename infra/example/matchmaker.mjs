// A matchmaker for the example fleet. Each line of its input is a player who wants a match.
// docs/how-to/matchmakers.md walks through it.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Client } from "matchyard";

const PLAYERS_PER_MATCH = 2;
const client = new Client({
  url: process.env.MATCHYARD_SERVER ?? "http://127.0.0.1:8470",
  token: process.env.MATCHYARD_TOKEN,
  onRetry: (error) => console.error(`retrying: ${error.message}`),
});
const queue = [];
const playersByMatch = new Map();

function enqueue(players) {
  queue.push(...players);
  while (queue.length >= PLAYERS_PER_MATCH) startMatch(randomUUID(), queue.splice(0, PLAYERS_PER_MATCH));
}

async function startMatch(match, players) {
  // This comes first, because the feed may report the match's end before the allocation's reply arrives.
  playersByMatch.set(match, players);
  const request = {
    namespace: "default",
    gameServerSelectors: [{ matchLabels: { "agones.dev/fleet": "example" } }],
    metadata: { labels: { match } },
  };
  try {
    const { address, ports } = await client.allocate(request, { key: match, waitSeconds: 60 });
    if (playersByMatch.has(match)) console.log(`${players.join(" and ")}: play at ${address}:${ports[0].port}`);
  } catch (error) {
    // The key stays the same, so even after an unknown outcome the match gets only one server.
    if (error.retryable) startMatch(match, players);
    // A match that is already over is left to the feed.
    else if (error.reason !== "MatchEnded") throw error;
  }
}

// The cursor is older than every match of ours, so none can end unseen, however late the feed connects.
const after = await client.cursor();
createInterface(process.stdin).on("line", (line) => line.trim() && enqueue([line.trim()]));

for await (const { event } of client.follow({ after, type: "MatchEnded", namespace: "default" })) {
  const players = playersByMatch.get(event.labels.match);
  if (!players) continue;
  playersByMatch.delete(event.labels.match);
  console.log(`${players.join(" and ")}: ${event.outcome} (${event.reason})`);
  if (event.outcome === "CutShort") enqueue(players);
}
