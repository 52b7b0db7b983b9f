import { expect, test } from "vitest";
import { startNats } from "../support/nats.ts";
import { a2sAnswers, udpServer } from "../support/query-servers.ts";
import { joinLog, serve } from "../support/services.ts";
import { GATEWAY_SECRET, startSidecar } from "../support/sidecar.ts";
import { readyServer, typesOf } from "../support/world.ts";

const entity = "gs/default/game";

test("a sidecar speaks for a game from its start to its end, also across its own restart", async () => {
  const game = { players: 2, bots: 2, capacity: 16 };
  const { port } = await udpServer(a2sAnswers(game));
  const nats = await startNats();
  const [log, gateway] = await Promise.all([
    joinLog(nats),
    serve("sdk-gateway", nats, { "gateway.secret": GATEWAY_SECRET }),
  ]);
  const annotations = { "matchyard.dev/probe": "tf2", "matchyard.dev/probe-end-when-empty": "1s" };
  await log.given(readyServer("game", { annotations, port }).slice(0, -1));
  log.events.length = 0;
  const sidecar = await startSidecar("game", gateway.endpoints.gateway);
  const server = () => log.state.server(entity);
  await expect.poll(server).toMatchObject({ state: "Ready", counters: { players: { count: "0", capacity: "16" } } });

  game.players = 3;
  await expect.poll(() => server().counters.players.count).toBe("1");
  await log.given({ type: "Allocated", entity, via: "allocator", annotations: { "matchyard.dev/probe": "port" } });
  await expect.poll(async () => (await sidecar.gameServer()).status.state).toBe("Allocated");
  await sidecar.stop("SIGKILL");
  game.players = 2;
  await sidecar.start();
  await expect.poll(() => server().state).toBe("Shutdown");
  expect(typesOf(log.events).join(" ")).toBe(
    "CounterChanged Readied CounterChanged Allocated CounterChanged ShutdownRequested MatchEnded",
  );
  expect(log.events.at(-1)).toMatchObject({ outcome: "Finished", reason: "Empty" });
});
