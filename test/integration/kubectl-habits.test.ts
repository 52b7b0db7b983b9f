// The commands that follow kubectl, on one stack. Each test has a namespace of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { stringifyJson } from "../../shared/support/json.ts";
import { temporaryFolder } from "../support/folders.ts";
import { fleetManifest, serverManifest } from "../support/manifests.ts";
import { MAIN } from "../support/services.ts";
import { startStack } from "../support/stack.ts";

const MAX = 2n ** 63n - 1n;
const cleanUps = [];
const onFinished = (cleanUp) => cleanUps.unshift(cleanUp);
let stack;

beforeAll(async () => {
  stack = await startStack({ onFinished });
});
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

const cliIn =
  (namespace) =>
  (line, options = {}) =>
    stack.cli("-n", namespace, ...line.split(" "), options);
const fileOf = (...objects) => ({ input: objects.map((object) => stringifyJson(object)).join("\n") });

const call = (path, body, { method = "POST", token = stack.endpoints.token } = {}) =>
  fetch(`${stack.endpoints.api}/v1/${path}`, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: body && stringifyJson(body),
  });

/** A command that goes on running. */
function follow(line) {
  const child = spawn(process.execPath, [MAIN, "--data", stack.data, ...line.split(" ")]);
  onTestFinished(() => void child.kill());
  const output = { text: "", exited: once(child, "close").then(([code]) => code) };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.text += text));
  return output;
}

function emptyFleet(capacity, metadata = {}) {
  const fleet = fleetManifest({ replicas: 0 }, metadata);
  fleet.spec.template.spec.counters = { players: { capacity } };
  return fleet;
}

test("create refuses what exists, and diff shows only what apply would change", async () => {
  const cli = cliIn("create");
  const generated = emptyFleet(1, { name: undefined, generateName: "made-" });
  const created = await cli("create -f - -o name", fileOf(emptyFleet(MAX), generated));
  expect(created.stdout).toMatch(/^fleet.agones.dev\/arena\nfleet.agones.dev\/made-\w{5}\n$/);
  const [again, same, different, invalid, misused] = await Promise.all([
    cli("create -f -", fileOf(generated, emptyFleet(1))),
    cli("diff -f -", fileOf(emptyFleet(MAX))),
    cli("diff -f -", fileOf(emptyFleet(MAX - 1n))),
    cli("diff -f -", fileOf(emptyFleet("many"))),
    cli("diff"),
  ]);
  expect(again).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("already exists") });
  expect([same.code, same.stdout, different.code, invalid.code, misused.code]).toEqual([0, "", 1, 2, 2]);
  expect(different.stdout.match(/^[-+] .*/gm)).toEqual([
    `-          capacity: ${MAX}`,
    `+          capacity: ${MAX - 1n}`,
  ]);
  const listed = await cli("get fleets -o=jsonpath={.items[*].spec.template.spec.counters.players.capacity}");
  expect(listed.stdout).toBe(`${MAX} 1`);
});

test("an edit joins other changes, and one that is invalid or conflicts is kept", async () => {
  await call("create?namespace=edit", emptyFleet(MAX));
  const folder = temporaryFolder();
  const edit = (script) => {
    writeFileSync(join(folder, "editor"), script);
    const env = { ...process.env, TMPDIR: folder, EDITOR: "false", KUBE_EDITOR: `sh ${folder}/editor` };
    return cliIn("edit")("edit fleet arena", { env });
  };
  const replace = (from, to) => `sed 's/${from}/${to}/' "$1" >"$1.new" && mv "$1.new" "$1"`;
  const meanwhile = (fleet) =>
    `echo '${stringifyJson(fleet)}' | "${process.execPath}" "${MAIN}" --data "${stack.data}" -n edit apply -f - >&2`;
  const kept = ({ stderr }) => readFileSync(/stored in (.*)/.exec(stderr)[1], "utf8");

  expect(await edit("")).toMatchObject({ code: 0, stderr: "Edit cancelled, no changes made.\n" });
  expect(readdirSync(folder)).toEqual(["editor"]);

  const invalid = await edit(replace("scheduling: Packed", "scheduling: Tight"));
  expect(invalid.code).toBe(1);
  expect(kept(invalid)).toMatch(/^# fleet.agones.dev\/arena: spec.scheduling: .*\n {2}scheduling: Tight/ms);

  const conflicting = await edit(`${meanwhile(emptyFleet(MAX - 1n))}; ${replace(MAX, 7)}`);
  expect(conflicting).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("counters.players.capacity meanwhile"),
  });
  expect(kept(conflicting)).toContain("capacity: 7");

  const joined = await edit(
    `${meanwhile(emptyFleet(MAX, { labels: { a: "b" } }))}; ${replace("Packed", "Distributed")}`,
  );
  expect(joined).toMatchObject({ code: 0, stdout: "fleet.agones.dev/arena edited\n" });
  const text = await (await call("fleet/arena?namespace=edit", undefined, { method: "GET" })).text();
  expect(JSON.parse(text)).toMatchObject({ metadata: { labels: { a: "b" } }, spec: { scheduling: "Distributed" } });
  expect(text).toContain(`"capacity":${MAX}`);
});

test("a server is watched, waited for, labeled, allocated and described", async () => {
  const cli = cliIn("watch");
  const devServer = (name) =>
    serverManifest(
      { ports: [{ portPolicy: "Static", hostPort: 7654, containerPort: 7654 }] },
      {
        name,
        labels: { tier: "tin" },
        annotations: { "agones.dev/dev-address": "127.0.0.1", "agones.dev/auto-ready": "true" },
      },
    );
  const waiting = cli("wait gs/arena --for=create --for=condition=Allocated --timeout=3m");
  await call("create?namespace=watch", devServer("arena"));
  const watch = follow(
    "get gs -n watch -w --output-watch-events -o custom-columns=STATE:.status.state,TIER:.metadata.labels.tier",
  );
  await expect.poll(() => watch.text).toMatch(/^EVENT +STATE +TIER\n.*Ready +tin\n$/s);

  const [taken, late] = await Promise.all([
    cli("label gs arena new=1 tier=gold"),
    cli("wait gs --all --for=delete --timeout=0"),
  ]);
  expect(taken).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already has a value ("tin"), and --overwrite'),
  });
  expect(late).toMatchObject({
    code: 1,
    stderr: "matchyard: timed out waiting for the condition on gameservers/arena\n",
  });
  expect((await cli("label gs -l tier=tin,!new tier=gold --overwrite")).stdout).toBe(
    "gameserver.agones.dev/arena labeled\n",
  );
  for (const annotations of [
    { "agones.dev/dev-address": null },
    { "agones.dev/auto-ready": "perhaps" },
    { "a b": "" },
  ]) {
    expect((await call("gs/arena/metadata?namespace=watch", { annotations })).status).toBe(400);
  }

  const allocation = fileOf({ apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation" });
  expect((await cli("create -f -", allocation)).stdout).toBe(
    "gameserverallocation.allocation.agones.dev/arena created\n",
  );
  expect(await waiting).toMatchObject({ code: 0, stdout: "gameserver.agones.dev/arena condition met\n" });
  const [described, none] = await Promise.all([
    cli("describe gs are"),
    cli("create -f - -o jsonpath={.status.state}", allocation),
  ]);
  expect(described.stdout).toMatch(/^Name: +arena\n.*Labels: +tier=gold\n.*Events:.*Changed label tier\n.*Allocated/s);
  expect(none).toMatchObject({ code: 0, stdout: "UnAllocated" });

  await call("gs/arena?namespace=watch", undefined, { method: "DELETE" });
  await expect.poll(() => watch.text).toMatch(/MODIFIED +Ready +gold\nMODIFIED +Allocated +gold\n.*DELETED/s);
});

test("logs are followed until the game crashes, and outlast its server and its pod", async () => {
  const cli = cliIn("logs");
  const trigger = join(temporaryFolder(), "crash");
  const script = 'printf "one\\n\\033two\\n"; until [ -e "$0" ]; do sleep 0.1; done; echo "last $((6 * 7))"; exit 3';
  const containers = [{ name: "game", command: ["sh", "-c", script, trigger] }];
  await call(
    "create?namespace=logs",
    serverManifest({ health: { disabled: true }, template: { spec: { containers } } }),
  );
  await expect.poll(async () => (await call("gs/arena/logs?namespace=logs")).text()).toContain("base64");
  const followed = follow("logs -f arena -n logs");
  await expect.poll(() => followed.text).toBe("one\n\x1btwo\n");
  writeFileSync(trigger, "");
  expect([await followed.exited, followed.text]).toEqual([0, "one\n\x1btwo\nlast 42\n"]);

  const token = stack.endpoints.readToken;
  expect((await call("gs/arena/logs?namespace=logs", undefined, { token })).status).toBe(403);
  await expect.poll(async () => (await stack.get("gs/arena?namespace=logs")).status.state).toBe("Unhealthy");
  const watch = follow(`get gs -n logs -w -o json --token ${token}`);
  await expect.poll(() => watch.text).toContain("last output: (withheld)");

  await call("gs/arena?namespace=logs", undefined, { method: "DELETE" });
  await expect.poll(async () => (await stack.get("gs?namespace=logs")).items).toEqual([]);
  const [tail, sidecar, unknown] = await Promise.all(
    ["gs/arena --tail 1", "gs arena -c sidecar", "other"].map((words) => cli(`logs ${words}`)),
  );
  expect(tail).toEqual({ code: 0, stdout: "last 42\n", stderr: "" });
  expect([sidecar.code, sidecar.stdout.includes("last 42")]).toEqual([0, false]);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('"other" not found') });

  rmSync(join(stack.data, "runtime/pods"), { recursive: true });
  const fromLog = await cli("logs arena");
  expect(fromLog).toMatchObject({
    code: 0,
    stdout: "one | two | last 42\n",
    stderr: expect.stringContaining("is gone"),
  });
});

test("a cordon steers new pods and outlasts a restart, and every decision above can be recomputed", async () => {
  const cli = cliIn("cordon");
  expect((await cli("cordon node-1 node/node-1")).stdout).toBe("node/node-1 cordoned\nnode/node-1 already cordoned\n");
  await stack.stop();
  stack = await startStack({ data: stack.data, onFinished });
  const containers = [{ name: "game", command: ["true"] }];
  await call("create?namespace=cordon", serverManifest({ template: { spec: { containers } } }));
  const scheduled = async () =>
    (await call("events?namespace=cordon&type=PodScheduled", undefined, { method: "GET" })).text();
  await expect.poll(scheduled).toContain('"nodeName":"node-2"');
  await cli("cordon node-2");
  await call("create?namespace=cordon", serverManifest({ template: { spec: { containers } } }, { name: "waits" }));
  const unschedulable = () => call("events?namespace=cordon&type=PodUnschedulable", undefined, { method: "GET" });
  await expect.poll(async () => (await unschedulable()).text()).toContain("waits");
  const [uncordoned, version, verified] = await Promise.all([
    cli("uncordon node-1"),
    cli("version"),
    stack.json("replay", "--verify"),
  ]);
  expect(uncordoned.stdout).toBe("node/node-1 uncordoned\n");
  await expect.poll(scheduled).toContain('"nodeName":"node-1"');
  expect((await stack.get("nodes/node-1")).spec).toEqual({});
  expect(version.stdout).toMatch(/^Client Version: (v[\d.]+)\nServer Version: \1\n$/);
  expect(verified).toMatchObject({ ok: true, skippedCount: 0 });
});
