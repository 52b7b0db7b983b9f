import { expect, test } from "vitest";
import {
  allocateByKubectl,
  attempt,
  cli,
  eventually,
  gameNamespace,
  get,
  kubectl,
  list,
  play,
  readyServers,
  SYSTEM,
  servers,
  startFleet,
} from "./support.ts";

const namespace = gameNamespace();

const inPod = (...command) =>
  attempt("kubectl", ["exec", "-n", SYSTEM, "deployment/matchyard-archivist", "--", ...command]);
const witness = async () =>
  JSON.parse((await get("configmap", "matchyard-witness", "-n", SYSTEM)).data["witness.json"]);
const uids = async (kind) => (await list(kind, "-n", namespace)).map(({ metadata }) => metadata.uid).sort();
const places = async () =>
  (await servers(namespace)).map(({ metadata, status }) => [metadata.name, metadata.uid, status.address, status.ports]);

/** Removes every stream, the snapshots included, as the loss of NATS's volume does. */
const LOSE_EVERYTHING = `
  const connection = await (await import("nats")).connect({ servers: process.env.MATCHYARD_NATS_URL, token: process.env.MATCHYARD_NATS_TOKEN });
  const { streams } = await connection.jetstreamManager();
  for (const name of await streams.names().next()) await streams.delete(name);
  await connection.close();`;

test("a match outlives the loss of all that NATS held", async () => {
  await startFleet(namespace, "arena", 2);
  const { status: match } = await allocateByKubectl(namespace, { metadata: { labels: { match: "final" } } });
  await readyServers(namespace, 1);
  const before = { places: await places(), pods: await uids("pods"), sets: await uids("gameserversets") };
  const { logId } = await witness();

  expect(await inPod("node", "--input-type=module", "-e", LOSE_EVERYTHING)).toMatchObject({ code: 0 });
  await eventually(() => kubectl("logs", "-n", SYSTEM, "deployment/matchyard-allocator")).toContain(
    "matchyard recover",
  );
  expect(await play(match, "hello")).toBe("ACK: hello");

  const { stdout, stderr } = await inPod("matchyard", "recover");
  expect(stdout, stderr).toContain("Began log");
  await eventually(async () => (await witness()).logId).not.toBe(logId);
  await eventually(async () => (await get("fleet", "arena", "-n", namespace)).status.allocatedReplicas).toBe(2);
  await kubectl("wait", "-n", SYSTEM, "--for=condition=Available", "deployment", "--all", "--timeout=90s");
  await eventually(places).toEqual(before.places);
  expect([await uids("pods"), await uids("gameserversets")]).toEqual([before.pods, before.sets]);
  expect((await get("gameserver", match.gameServerName, "-n", namespace)).metadata.labels.match).toBe("final");
  await eventually(() => allocateByKubectl(namespace).then(({ status }) => status.state, String)).toBe("UnAllocated");
  const explained = () => cli("explain", "-n", namespace, `gs/${match.gameServerName}`);
  expect(await explained()).toMatchObject({ stderr: "", stdout: expect.stringContaining("the log was recovered") });

  expect(JSON.parse(await play(match, "GAMESERVER")).status.state).toBe("Allocated");

  // Its sidecar is back in touch, and its fleet replaces it.
  expect(await play(match, "SHUTDOWN")).toBe("ACK: SHUTDOWN");
  const [fresh] = await readyServers(namespace, 1);
  expect(before.places.map(([name]) => name)).not.toContain(fresh.metadata.name);
  expect(await explained()).toMatchObject({ stderr: "", stdout: expect.stringContaining("the game called Shutdown") });
});
