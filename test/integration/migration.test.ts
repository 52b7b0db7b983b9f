import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { restAllocator } from "../support/allocation.ts";
import { serve } from "../support/services.ts";
import { startSplitStack } from "../support/split-stack.ts";

const TICK_MS = 50;

test("a player keeps playing through blips and outages; a lasting change gets one verdict from two services", async () => {
  const stack = await startSplitStack({ "migration.graceSeconds": 3 });
  const { log, services, cli, tell } = stack;
  const { reply } = await restAllocator(stack.endpoints)();
  await log.reader.catchUp();
  const match = log.state.server(`gs/default/${reply.gameServerName}`);
  const story = () => log.events.filter(({ entity, type }) => entity === match.key && type.startsWith("Migration"));
  const told = (count) => expect.poll(() => story().length).toBe(count);
  const setAddresses = (...addresses) => cli("node", "address", reply.nodeName, "InternalIP=127.0.1.1", ...addresses);
  let playing = true;
  const player = (async () => {
    let move = 0;
    for (; playing && move < 5_000; await pause(TICK_MS))
      expect(await tell(match, `move ${++move}`)).toBe(`ACK: move ${move}`);
    return move;
  })();

  await setAddresses();
  await told(1);
  // The blip outlasts the short grace, which ends the idle server beside the match, and the migration service itself.
  await expect.poll(() => log.events.filter(({ type }) => type === "MigrationConfirmed").length).toBe(1);
  await services.migration.stop("SIGKILL");
  await stack.start("migration");
  await setAddresses("ExternalIP=127.0.0.1");
  await told(2);
  playing = false;
  expect(await player).toBeGreaterThan(1);
  const [suspected, cleared] = story();
  expect(cleared).toMatchObject({ type: "MigrationCleared", evidence: { deadlineMs: suspected.sinceMs + 600_000 } });
  expect(log.state.server(match.key)).toMatchObject({ state: "Allocated", pod: { uid: match.pod.uid } });
  // Its replacement started on the private address, and is given the public one.
  await expect
    .poll(() => stack.inState("Ready").map(({ placement }) => placement.advertised.address))
    .toEqual(["127.0.0.1"]);

  await serve("migration", stack.nats, stack.settings);
  await setAddresses("ExternalIP=127.0.0.2");
  await expect.poll(() => log.state.server(match.key)).toBeUndefined();
  expect(
    story()
      .slice(2)
      .map(({ type }) => type),
  ).toEqual(["MigrationSuspected", "MigrationConfirmed"]);
  const { evidence } = story().at(-1);
  expect(evidence.count).toBeGreaterThanOrEqual(3);
  expect(evidence.readMs).toBeGreaterThanOrEqual(evidence.deadlineMs);
});
