import { expect, test } from "vitest";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { serverApplied } from "../support/world.ts";

test("one replica of a controller does the work, and the other takes it over when that one hangs", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const older = await serve("lifecycle", nats);
  await serve("lifecycle", nats);
  const writers = [];
  log.reader.onRecord.add(({ commits }) => {
    for (const { commit } of commits) if (commit.by === "lifecycle") writers.push(commit.id.split(".")[0]);
  });

  let made = 0;
  /** Makes ten servers in turn. Resolves with the writers that tried to give them ports, in vain or not. */
  async function writersOfNewServers() {
    writers.length = 0;
    for (const last = made + 10; made < last; made++) {
      const applied = serverApplied(`s${made}`);
      await log.given(applied);
      await expect.poll(() => log.state.server(applied.entity).ports, { interval: 5 }).toBeDefined();
    }
    return [...new Set(writers)];
  }

  // Both work until the younger has had an answer, and whenever one comes late.
  await expect.poll(writersOfNewServers).toHaveLength(1);
  const [olderWriter] = writers;
  older.child.kill("SIGSTOP");
  expect((await writersOfNewServers()).filter((writer) => writer !== olderWriter)).toHaveLength(1);
  older.child.kill("SIGCONT");
  await expect.poll(writersOfNewServers).toEqual([olderWriter]);
});
