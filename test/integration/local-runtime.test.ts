import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { start as startFleet } from "../../services/fleet/service.ts";
import { start as startLifecycle } from "../../services/lifecycle/service.ts";
import { stopAllPods } from "../../services/local-runtime/leftovers.ts";
import { PodFolder } from "../../services/local-runtime/pod-folder.ts";
import { ProcessGroup } from "../../services/local-runtime/processes/process-group.ts";
import { start as startRuntime } from "../../services/local-runtime/service.ts";
import { start as startGateway } from "../../services/sdk-gateway/service.ts";
import { requestDrill } from "../../shared/local/drills.ts";
import { commandWarnings, EXAMPLE_IMAGE } from "../../shared/local/images.ts";
import { isRunning, processTable } from "../../shared/local/process-table.ts";
import { temporaryFolder } from "../support/folders.ts";
import { GAME, say } from "../support/game.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { gamePorts } from "../support/stack.ts";
import { fleetSpec, serverApplied, templateSpec } from "../support/world.ts";

const running = (container, pod = {}) => ({
  template: { spec: { containers: [{ name: "game", image: EXAMPLE_IMAGE, ...container }], ...pod } },
});
const staticPort = (hostPort) => ({ ports: [{ portPolicy: "Static", containerPort: 7654, hostPort }] });

/** Every service that a pod needs but the runtime, which each test starts in its own way. */
async function stackWithoutRuntime(overrides = {}) {
  const nats = await startNats();
  const log = await joinLog(nats);
  const directory = temporaryFolder();
  const settings = { ...gamePorts(), "gateway.secret": "test-secret", "local.directory": directory, ...overrides };
  await log.start("lifecycle", startLifecycle, settings);
  await log.start("fleet", startFleet, settings);
  [settings["gateway.url"]] = Object.values((await log.start("sdk-gateway", startGateway, settings)).endpoints);
  onTestFinished(() => stopAllPods(directory));
  const server = (name) => log.state.server(`gs/default/${name}`);
  const history = (name) => log.events.filter(({ entity }) => entity === `gs/default/${name}`);
  const eventOf = (name, type) => history(name).find((event) => event.type === type);
  const startHere = async (more) => (await joinLog(nats)).start("runtime", startRuntime, { ...settings, ...more });
  return {
    log,
    directory,
    settings,
    firstPort: settings["gameservers.minPort"],
    connection: log.reader.log.connection,
    server,
    history,
    startHere,
    serve: () => serve("local-runtime", nats, settings),
    apply: (name, spec) => log.given(serverApplied(name, { spec })),
    remove: (name) => log.given({ type: "ShutdownRequested", entity: server(name).key, reason: "Test", message: "" }),
    reaches: (name, state) => expect.poll(() => server(name)?.state).toBe(state),
    pod: (name) => PodFolder.all(directory).find(({ record }) => record.server.key === `gs/default/${name}`),
    tell: (name, text) => say("127.0.0.1", server(name).ports[0].hostPort, text),
    async logged(name, type) {
      await expect.poll(() => eventOf(name, type)).toBeDefined();
      return eventOf(name, type);
    },
  };
}

const membersOf = (leader) => processTable.all().filter(({ group }) => group === leader.pid);

test("a game that crashes or stops pinging is replaced, and its history says why", async () => {
  const { log, startHere, tell, logged, pod, directory } = await stackWithoutRuntime({ "local.keptPods": 1 });
  await startHere();
  const health = { initialDelaySeconds: 4, periodSeconds: 1, failureThreshold: 2 };
  const metadata = { labels: {}, annotations: {} };
  const spec = fleetSpec(1, { template: { metadata, spec: templateSpec({ ...running({}), health }) } });
  await log.given({ type: "FleetApplied", entity: "fleet/default/arena", uid: "arena", metadata, spec });
  const seen = [];
  const next = async () => {
    const find = () => [...log.state.all("gs")].find(({ name, state }) => state === "Ready" && !seen.includes(name));
    await expect.poll(find).toBeDefined();
    seen.push(find().name);
    return seen.at(-1);
  };

  const crashing = await next();
  await tell(crashing, "CRASH 42");
  expect(await logged(crashing, "ContainerExited")).toMatchObject({
    exitCode: 42,
    message: expect.stringContaining("exiting with code 42"),
  });
  expect((await logged(crashing, "MarkedUnhealthy")).message).toContain("42");

  const silent = await next();
  const { record, folder } = pod(silent);
  await tell(silent, "UNHEALTHY");
  expect((await logged(silent, "MarkedUnhealthy")).message).toMatch(/health|ping/i);
  await logged(silent, "PodDeleted");
  expect([...membersOf(record.game), ...membersOf(record.sidecar)]).toEqual([]);

  await next();
  await expect.poll(() => readdirSync(join(directory, "pods"))).toHaveLength(2);
  expect(readFileSync(folder.file("game.log"), "utf8")).toContain("listening on UDP 127.0.0.1");
  expect(existsSync(folder.file("token"))).toBe(false);
});

test("the example game makes each SDK call, and outlives its sidecar", async () => {
  const { startHere, apply, server, reaches, tell, pod, logged, history } = await stackWithoutRuntime();
  await startHere({ "local.images": { mine: [process.execPath, GAME] } });
  await apply("one", running({ image: "mine:3", args: ["--no-ready"] }));
  await logged("one", "ContainerStarted");
  const view = JSON.parse(await tell("one", "GAMESERVER"));
  expect(view).toMatchObject({ objectMeta: { name: "one" }, status: { state: "Scheduled", address: "127.0.0.1" } });
  expect(await tell("one", "hello there\n")).toBe("ACK: hello there");
  expect(await tell("one", "HELP")).toContain("RESERVE SECONDS");
  expect(await tell("one", "RESERVE soon")).toMatch(/^ERROR: give a whole number/);
  for (const text of ["WATCH", "LABEL mode duel", "ANNOTATION note two words"]) {
    expect(await tell("one", text)).toBe(`ACK: ${text}`);
  }
  await expect.poll(() => server("one").annotations["agones.dev/sdk-note"]).toBe("two words");
  expect(server("one").labels["agones.dev/sdk-mode"]).toBe("duel");
  for (const [text, state] of Object.entries({ READY: "Ready", "RESERVE 600": "Reserved", ALLOCATE: "Allocated" })) {
    await tell("one", text);
    await reaches("one", state);
  }
  const { folder, record } = pod("one");
  await expect.poll(() => readFileSync(folder.file("game.log"), "utf8")).toMatch(/watch: .*"state":"Allocated"/);
  expect(statSync(folder.file("token")).mode & 0o777).toBe(0o600);

  process.kill(record.sidecar.pid, "SIGKILL");
  await expect.poll(() => pod("one").record.sidecar).not.toEqual(record.sidecar);
  await expect.poll(() => tell("one", "LABEL mode rematch")).toBe("ACK: LABEL mode rematch");
  await expect.poll(() => server("one").labels["agones.dev/sdk-mode"]).toBe("rematch");
  expect(isRunning(record.game)).toBe(true);
  expect(server("one").state).toBe("Allocated");

  await tell("one", "EXIT");
  await logged("one", "GameServerDeleted");
  expect(history("one").filter(({ type }) => type === "MarkedUnhealthy")).toEqual([]);
});

test("a match outlives its runtime, whose successor learns what happened meanwhile", async () => {
  const { log, serve, startHere, apply, server, reaches, tell, pod, logged, history, directory } =
    await stackWithoutRuntime();
  const first = await serve();
  const names = ["match", "crash", "vanish"];
  for (const name of names) await apply(name, running({}));
  for (const name of names) await reaches(name, "Ready");
  await tell("match", "ALLOCATE");
  const [match, crash, vanish] = names.map((name) => pod(name).record);
  const node = log.state.nodeNamed("node-1");
  const gameProcess = membersOf(match.game).find(({ pid }) => pid !== match.game.pid);
  expect(processTable.hasVariable(gameProcess.pid, `PORT=${server("match").ports[0].hostPort}`)).toBe(true);
  expect(processTable.hasVariable(gameProcess.pid, "MATCHYARD_GATEWAY_SECRET=test-secret")).toBe(false);

  await first.stop("SIGKILL");
  await tell("crash", "CRASH 7");
  process.kill(-vanish.game.pid, "SIGKILL");
  await expect.poll(() => [...membersOf(crash.game), ...membersOf(vanish.game)]).toEqual([]);
  const second = await serve();
  await log.reader.catchUp();
  expect(server("crash").pod.exit.exitCode).toBe(7);
  expect(server("vanish").pod.failure.reason).toBe("Vanished");

  const standby = await startHere();
  expect(standby.notReadyReason()).toMatch(/another local runtime/);
  expect(await second.stop()).toBe(0);
  await expect.poll(() => standby.notReadyReason()).toBeUndefined();
  expect(pod("match").record).toEqual(match);

  await standby.stop();
  for (const { record } of [pod("crash"), pod("vanish")]) process.kill(record.sidecar.pid, "SIGKILL");
  rmSync(directory, { recursive: true });
  await startHere();
  await log.reader.catchUp();
  expect(log.state.nodeNamed("node-1").uid).toBe(node.uid);
  expect(pod("match").record).toMatchObject({ uid: match.uid, game: match.game, sidecar: match.sidecar });
  expect(await tell("match", "still there?")).toBe("ACK: still there?");
  expect(server("match").state).toBe("Allocated");
  expect(history("match").filter(({ type }) => /^(PodCreated|ContainerStarted)$/.test(type))).toHaveLength(2);

  await tell("match", "CRASH 9");
  expect((await logged("match", "ContainerExited")).exitCode).toBe(9);
});

test("a port is used again only when the last process of its pod is gone", async () => {
  const { log, startHere, apply, remove, reaches, pod, logged, firstPort } = await stackWithoutRuntime();
  await startHere();
  // The parent obeys SIGTERM; its child, which has the port, does not.
  const child = `process.on("SIGTERM", () => {});
    require("dgram").createSocket("udp4").bind(process.env.PORT, "127.0.0.1", () => console.log("bound"))`;
  const command = ["sh", "-c", '"$0" -e "$1" & wait', process.execPath, child];
  const stubborn = running({ command }, { terminationGracePeriodSeconds: 1 });
  await apply("old", { ...staticPort(firstPort), ...stubborn, health: { disabled: true } });
  await logged("old", "ContainerStarted");
  const { folder, record } = pod("old");
  await expect.poll(() => readFileSync(folder.file("game.log"), "utf8")).toContain("bound");

  await apply("new", { ...staticPort(firstPort), ...running({}) });
  expect((await logged("new", "PodUnschedulable")).message).toContain(`${firstPort}/UDP is held by gs/default/old`);
  await remove("old");
  await logged("new", "PodScheduled");
  expect(membersOf(record.game)).toEqual([]);
  expect(Date.now() - pod("old").record.terminatingMs).toBeGreaterThanOrEqual(1_000);
  await reaches("new", "Ready");
  await logged("old", "PodDeleted");
  expect(log.events.filter(({ type }) => type === "PodFailed")).toEqual([]);
});

test("a pod that cannot run says why, and words reach a program as written", async () => {
  const { log, startHere, apply, reaches, logged, pod, firstPort, directory } = await stackWithoutRuntime();
  const unknown = running({ image: "studio/arena:2" });
  expect(commandWarnings(log.state, unknown.template)).toEqual([]);
  await startHere({ "local.startsAtOnce": 4, "local.driver": "process" });
  const foreign = createSocket("udp4").bind(firstPort, "127.0.0.1");
  onTestFinished(() => void foreign.close());
  await once(foreign, "listening");
  const print = "console.log(JSON.stringify([process.argv[1], process.env['log.level'], process.cwd()]))";
  const env = [{ name: "log.level", value: "loud" }];
  const words = { command: [process.execPath, "-e", print], args: ["$HOME `id` * $(log.level)"], env };
  await apply("taken", { ...running({}), ...staticPort(firstPort) });
  await apply("unknown", unknown);
  await apply("missing", { ...running({ command: ["no-such-game"] }), ports: [] });
  await apply("nowhere", { ...running({ workingDir: join(directory, "absent") }), ports: [] });
  await apply("words", { ...running({ ...words, workingDir: directory }), ports: [] });

  const { message } = await logged("unknown", "PodRefused");
  expect(message).toMatch(/set `command`.*--set 'local\.images\.studio\/arena:2=/);
  expect(commandWarnings(log.state, unknown.template)).toEqual([message]);
  await reaches("unknown", "Error");
  expect(await logged("missing", "ContainerExited")).toMatchObject({
    exitCode: 127,
    message: expect.stringMatching(/was not found.*no-such-game/),
  });
  expect((await logged("taken", "PodFailed")).message).toContain(`${firstPort}/UDP is held by another program`);
  expect((await logged("nowhere", "PodFailed")).message).toMatch(/workingDir .*absent/);
  await reaches("taken", "Unhealthy");
  expect((await logged("words", "ContainerExited")).exitCode).toBe(0);
  const output = readFileSync(pod("words").folder.file("game.log"), "utf8");
  expect(JSON.parse(output)).toEqual(["$HOME `id` * loud", "loud", directory]);
});

test("a game that needs its image is refused if there is no engine, and the message says why it needs it", async () => {
  const { log, startHere, apply, logged, reaches } = await stackWithoutRuntime();
  await startHere();
  const image = running({ image: "localhost/arena:2" });
  await apply("image", image);
  await apply("mistyped", running({ image: "localhost/arena:2", command: ["./no-such-game"] }));
  const noEngine = "cannot reach the Docker engine (connect ENOENT /nonexistent/docker.sock)";
  expect((await logged("image", "PodRefused")).message).toContain(noEngine);
  expect((await logged("mistyped", "PodRefused")).message).toMatch(
    /no-such-game" is not on this machine.*Docker engine/,
  );
  await reaches("image", "Error");
  expect(commandWarnings(log.state, image.template)).toEqual([]);
});

test("a pod that the log has never heard of is left running, until leftovers are cleared", async () => {
  const first = await stackWithoutRuntime();
  const runtime = await first.startHere();
  await first.apply("one", { ...running({}), ...staticPort(first.firstPort) });
  await first.reaches("one", "Ready");
  await runtime.stop();

  const second = await stackWithoutRuntime({ "local.directory": first.directory });
  await second.log.start("runtime", startRuntime, second.settings);
  expect(second.log.reader.damage?.message).toContain("the log is empty, but game servers are running");

  const third = await stackWithoutRuntime({ "local.directory": first.directory });
  // A runtime on another folder gives the log its nodes.
  await (await third.startHere({ "local.directory": temporaryFolder() })).stop();
  const successor = await third.startHere();
  await third.apply("two", { ...running({}), ...staticPort(first.firstPort) });
  await third.logged("two", "PodUnschedulable");
  expect(await first.tell("one", "hello")).toBe("ACK: hello");
  await successor.stop();

  const { uid } = first.pod("one").record;
  await stopAllPods(first.directory);
  expect([ProcessGroup.find(`${uid}/game`), ProcessGroup.find(`${uid}/sidecar`)]).toEqual([undefined, undefined]);
  await first.startHere();
  expect((await first.logged("one", "PodFailed")).reason).toBe("Stopped");
});

test("drills change a node for good, and bad ones change nothing", async () => {
  const { log, connection, startHere } = await stackWithoutRuntime();
  const drill = async (request) => log.reader.reach((await requestDrill(connection, request)).position);
  await expect(drill({ type: "replace", node: "node-1" })).rejects.toThrow(/no local runtime is running/);
  const runtime = await startHere({ "local.nodes": 3 });
  await log.reader.catchUp();
  const before = log.state.nodeNamed("node-2");
  expect(before.addresses.map(({ address }) => address)).toEqual(["127.0.0.1", "127.0.1.2", "node-2"]);

  const addresses = [{ type: "ExternalIP", address: "127.0.0.9" }];
  await drill({ type: "address", node: "node-1", addresses });
  await drill({ type: "address", node: "node-2", addresses: [] });
  await drill({ type: "replace", node: "node-2" });
  const drilled = ["node-1", "node-2"].map((name) => log.state.nodeNamed(name));
  expect(drilled.map((node) => node.addresses)).toEqual([addresses, []]);
  expect(drilled[1].uid).not.toBe(before.uid);

  const setting = (type, address) => drill({ type: "address", node: "node-1", addresses: [{ type, address }] });
  await expect(setting("ExternalIP", "300.1.1.1")).rejects.toThrow('"300.1.1.1" is not an IP address');
  await expect(setting("PublicIP", "127.0.0.1")).rejects.toThrow(/not an address type; choose from/);
  await expect(drill({ type: "replace", node: "../x" })).rejects.toThrow(/no local node "\.\.\/x"; choose from node-1/);

  await runtime.stop();
  await startHere();
  await log.reader.catchUp();
  expect([...log.state.all("node")].sort((a, b) => a.name.localeCompare(b.name))).toEqual(drilled);
});
