import { type Allocation, AllocationError, Client, type ErrorReason, type Match } from "matchyard";

export async function play(url: string, token: string): Promise<string> {
  const client = new Client({ url, token });
  await client.cursor();
  const server: Allocation = await client.allocate({ namespace: "default" }, { waitSeconds: 120 });
  const outcomes: Match["outcome"][] = [];
  for await (const { outcome } of client.matches({ server: server.gameServerName })) outcomes.push(outcome);
  let reason: ErrorReason | undefined;
  try {
    await client.allocate({ namespace: "other", counters: { seats: { capacity: 2n ** 62n } } });
  } catch (error) {
    if (error instanceof AllocationError && !error.mayHaveAllocated) reason = error.reason;
  }
  return `${outcomes.join()} ${reason}`;
}

export async function* lostMatches(client: Client, after: string): AsyncGenerator<string | undefined> {
  for await (const { event } of client.follow({ after, type: "MatchEnded" })) {
    if (event.outcome === "CutShort") yield event.labels.match;
  }
}
