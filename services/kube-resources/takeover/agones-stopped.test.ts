import { expect, test } from "vitest";
import { systemClock } from "../../../shared/support/clock.ts";
import { watchForAgones } from "./agones-stopped.ts";

test("Agones's return is reported for as long as it lasts, also after the API server was away", async () => {
  const deployment = (name, replicas) => ({ metadata: { name }, spec: { replicas } });
  const listing = (replicas) => ({
    items: [deployment("agones-ping", 2), deployment("agones-controller", 0), deployment("agones-allocator", replicas)],
  });
  const answers = [listing(0), new Error("away"), listing(3), listing(3), listing(0)];
  const stopping = new AbortController();
  const reported = [];
  async function request() {
    const answer = answers.shift();
    if (answers.length === 0) stopping.abort();
    if (answer instanceof Error) throw answer;
    return answer;
  }
  const context = {
    client: { request },
    clock: { after: (_ms, action) => systemClock.after(0, action) },
    logger: { error: (fields) => reported.push(fields.deployment) },
    signal: stopping.signal,
  };
  await watchForAgones(context, "agones-system");
  expect(reported).toEqual(["agones-allocator", "agones-allocator"]);
});
