// The upgrade of docs/how-to/kubernetes.md, from the real previous release, with matches running and matchmakers at work.
// Raising the format level afterwards is in test/faults/upgrade.test.ts.
import { createHash } from "node:crypto";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { SHIPPED } from "../../infra/nats/program.ts";
import { startLoad } from "../cluster/load.ts";
import { expectSnapshotStored, monitored } from "../cluster/nats.ts";
import { expectPromisesKept, serviceSince } from "../cluster/promises.ts";
import {
  admitting,
  CHART,
  diagnosis,
  ensureReleaseNamespaces,
  eventually,
  get,
  grpcMatchmaker,
  helm,
  IMAGE,
  imageValues,
  kubectl,
  lifeOf,
  list,
  RELEASE,
  runningPod,
  SYSTEM,
  startFleet,
  VALUES,
} from "../cluster/support.ts";
import { RELEASED_ROOT } from "../support/released.ts";

const GAMES = "games-1";
const RELEASED_CHART = `${RELEASED_ROOT}/infra/helm/matchyard`;
/** As infra/rig/image.sh names them. */
const RELEASED_IMAGE = "localhost/matchyard:released";
const RELEASED_NATS_IMAGE = "localhost/nats:released";
const WAIT = ["-n", SYSTEM, "--wait", "--timeout=10m"];

const nameOf = ({ metadata }) => metadata.name;
const helmUpgrade = (chart, values) => helm("upgrade", RELEASE, chart, "--reset-then-reuse-values", ...WAIT, ...values);
const natsVersions = async () => (await monitored("varz")).map(({ version }) => version);
const inApiPod = (...args) => kubectl("exec", "-n", SYSTEM, `deployment/${RELEASE}-api`, "--", "matchyard", ...args);
const formatLevel = async () => JSON.parse(await inApiPod("format", "-o", "json")).level;

/** Helm does not wait for the old pods to be gone. */
function servicesRun(image) {
  return eventually(async () => {
    const pods = await list("pods", "-n", SYSTEM, "-l", "app.kubernetes.io/component!=nats");
    return [...new Set(pods.map(({ spec }) => spec.containers[0].image))];
  }).toEqual([image]);
}

async function upgradeServices() {
  const notes = await helmUpgrade(CHART, imageValues("image", IMAGE));
  await servicesRun(IMAGE);
  return notes;
}

/** Digests, so that a failure prints no key. */
const secrets = async () =>
  (await list("secrets", "-n", SYSTEM, "-l", "owner!=helm")).map(({ metadata, data }) => [
    metadata.name,
    createHash("sha256").update(JSON.stringify(data)).digest("hex"),
  ]);

/** A fleet whose sidecars must be of `image`, and how its pods are now. */
async function startFleetWithSidecars(name, replicas, image) {
  const servers = await startFleet(GAMES, name, replicas);
  const lives = {};
  for (const server of servers.map(nameOf)) {
    expect((await runningPod(GAMES, server)).spec.initContainers[0].image).toBe(image);
    lives[server] = await lifeOf(GAMES, server);
  }
  return { servers, lives };
}

test("an upgrade and a rollback end no match and lose no allocation", async () => {
  onTestFailed(async () => console.error(await diagnosis()));
  await ensureReleaseNamespaces();
  const images = [...imageValues("image", RELEASED_IMAGE), ...imageValues("nats.image", RELEASED_NATS_IMAGE)];
  await helm("install", RELEASE, RELEASED_CHART, "-f", VALUES, ...images, ...WAIT);
  await admitting();
  expect(await natsVersions()).toEqual(Array(3).fill("2.10.27"));
  const secretsBefore = await secrets();
  const arena = await startFleetWithSidecars("arena", 3, RELEASED_IMAGE);

  // Through the Service, since the allocator's pods are replaced.
  const { spec } = await get("service", "agones-allocator", "-n", SYSTEM);
  const load = startLoad(GAMES, await grpcMatchmaker(GAMES, `${spec.clusterIP}:443`));
  const { told } = load;
  const matches = [await load.startMatch("arena")];
  load.startMatchmaker("arena");
  load.startMatchmaker("arena");
  load.startSweeper(arena.servers);

  const report = [];
  onTestFinished(() => console.log(report.join("\n")));
  /** Takes a step, and waits until matchmakers and games are served after it. */
  async function step(name, take) {
    const beganMs = Date.now();
    await take();
    const endedMs = Date.now();
    await eventually(() => {
      const served = told.writes.filter(({ askedMs }) => askedMs > endedMs);
      return { complaints: told.complaints, served: [...new Set(served.map(({ by }) => by))].sort() };
    }).toEqual({ complaints: [], served: ["allocation", "game"] });
    report.push(`${name}: ${serviceSince(told, beganMs)}`);
  }

  await step("NATS alone", () =>
    helmUpgrade(RELEASED_CHART, imageValues("nats.image", process.env.CLUSTER_NATS_IMAGE)),
  );
  expect(await natsVersions()).toEqual(Array(3).fill(SHIPPED.version));

  await step("the upgrade", async () => expect(await upgradeServices()).toContain("matchyard format raise"));
  expect(await formatLevel()).toBe(1);
  // After the rollback, the old build must start from this one, and serve a new sidecar.
  await expectSnapshotStored();
  const later = await startFleetWithSidecars("later", 1, IMAGE);
  matches.push(await load.startMatch("later"));

  await step("the rollback", async () => {
    await helm("rollback", RELEASE, ...WAIT);
    await servicesRun(RELEASED_IMAGE);
  });
  expect(await natsVersions()).toEqual(Array(3).fill(SHIPPED.version));

  await load.stop();
  const lives = { ...arena.lives, ...later.lives };
  const playing = matches.map(({ gameServerName }) => gameServerName);
  const states = Object.keys(lives).map((name) => [name, playing.includes(name) ? "Allocated" : "Ready"]);
  await expectPromisesKept(GAMES, told, Object.fromEntries(states));
  for (const [name, life] of Object.entries(lives)) expect(await lifeOf(GAMES, name), name).toEqual(life);
  expect(await secrets()).toEqual(secretsBefore);
}, 1_800_000);
