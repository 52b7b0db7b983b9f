// One stack goes through these in order.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from "vitest";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { launchChromium } from "../browser/chromium.mjs";
import { openPage, region, signIn, textOf, tiles } from "../browser/pages.ts";
import { attachSidecar, devManifest } from "../support/dev-server.ts";
import { temporaryFolder } from "../support/folders.ts";
import { say } from "../support/game.ts";
import { MAIN } from "../support/services.ts";
import { EXAMPLE_FLEET } from "../support/stack.ts";
import { ALLOCATOR_HTTP, API, compose, containers, docker, env, IMAGE, PROJECT, ROOT, run, up } from "./stack.ts";

const CONFIG = "/var/lib/matchyard/config";
const page = readFileSync(join(ROOT, "docs/how-to/compose.md"), "utf8");
const blocks = (language) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, text]) => text);

let token;
let match;
const cli = (args, input) =>
  run(process.execPath, [MAIN, ...args], { input, env: { ...env, MATCHYARD_SERVER: API, MATCHYARD_TOKEN: token } });
const json = async (...args) => JSON.parse(await cli([...args, "-o", "json"]));
const allocate = async (fleet) => (await json("allocate", "--fleet", fleet)).status;
const tell = ({ address, ports }, text) => say(address, ports[0].port, text);
const names = async (state, fleet = "example") =>
  (await json("get", "gs", "-l", `agones.dev/fleet=${fleet}`)).items
    .filter(({ status }) => status.state === state)
    .map(({ metadata }) => metadata.name);
const showLogs = async () => console.error(await compose("logs", "--tail", "15"));

beforeAll(async () => {
  await up().catch(async (error) => {
    await showLogs();
    throw error;
  });
  token = await compose("exec", "-T", "api", "cat", `${CONFIG}/token`);
});
afterAll(() => compose("down", "--volumes", "--timeout", "1"));

test("`up` alone gives the example fleet, which the host allocates from and plays on", async () => {
  onTestFailed(showLogs);
  await expect.poll(() => names("Ready")).toHaveLength(2);
  match = await allocate("example");
  expect(await tell(match, "hello")).toBe("ACK: hello");

  const answer = await fetch(`${ALLOCATOR_HTTP}/gameserverallocation`, {
    method: "POST",
    body: '{"namespace":"default"}',
  });
  const other = await answer.json();
  expect(await tell(other, "EXIT")).toBe("ACK: EXIT");
  await expect.poll(() => names("Ready")).toEqual([expect.not.stringMatching(other.gameServerName)]);
});

test("the console takes the read-only token, finds the match, and replays in the api's container", async () => {
  onTestFailed(showLogs);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const tab = await openPage(browser, `http://${API}/`);
  await signIn(tab, await compose("exec", "-T", "api", "cat", `${CONFIG}/read-token`));
  await tiles(tab).toContain("Ready 1 Allocated 1");
  await tab.getByRole("searchbox", { name: "Search" }).fill(`${match.address}:${match.ports[0].port}`);
  await textOf(region(tab, "1 server")).toContain(`${match.gameServerName} Allocated`);
  await tab.getByRole("link", { name: "What-if" }).click();
  await tab.getByRole("button", { name: "Try Agones's rule" }).click();
  await tiles(tab).toContain("Matches saved 0 Matches lost 0");
});

test("the page's commands work as written", async () => {
  const [, fromInput, onHost] = blocks("sh");
  const printed = await run("sh", ["-ec", fromInput + onHost.replace("127.0.0.1:8470", API)]);
  expect(printed).toMatch(/example unchanged\n.*example +Packed/s);
  expect(await compose("exec", "-T", "api", "matchyard", "get", "gs")).toContain(match.gameServerName);
  expect(await compose("exec", "-T", "api", "matchyard", "format", "raise")).toContain("is at format level 2");
});

test("the NATS that the file names runs, and stores a snapshot", async () => {
  onTestFailed(showLogs);
  const { version } = JSON.parse(await compose("exec", "-T", "nats", "wget", "-qO-", "http://127.0.0.1:8222/varz"));
  expect(readFileSync(join(ROOT, "docker-compose.yml"), "utf8")).toContain(`nats:${version}-alpine`);
  await expect.poll(() => compose("logs", "archivist")).toContain("stored a snapshot");
});

test("each service has a confined container, ports are on loopback, and no credential shows", async () => {
  const all = await containers();
  expect(Object.keys(all).sort()).toEqual([...LOCAL_SERVICES, "nats", "setup", "example"].sort());
  for (const { Config, HostConfig } of Object.values(all)) {
    expect([Config.User, HostConfig.ReadonlyRootfs]).toEqual(["1000:1000", true]);
  }
  for (const name of [...LOCAL_SERVICES, "nats"]) {
    expect([all[name].State.Health.Status, all[name].HostConfig.RestartPolicy.Name]).toEqual([
      "healthy",
      "unless-stopped",
    ]);
  }
  const published = Object.values(all).flatMap((one) => Object.values(one.HostConfig.PortBindings ?? {}).flat());
  expect(new Set(published.map(({ HostIp }) => HostIp))).toEqual(new Set(["127.0.0.1"]));

  const secrets = Object.values(JSON.parse(await compose("exec", "-T", "api", "cat", `${CONFIG}/secrets.json`)));
  expect(new Set(secrets).size).toBe(4);
  const shown = JSON.stringify(all) + (await compose("logs"));
  expect(secrets.filter((secret) => shown.includes(secret))).toHaveLength(0);
  expect((await fetch(`http://${API}/v1/fleets`)).status).toBe(401);
  expect(await compose("exec", "-T", "nats", "wget", "-qO-", "http://127.0.0.1:8222/jsz")).toContain(
    '"sync_always": true',
  );
});

test("a second `up` changes nothing, and a match outlives new containers of all but the runtime", async () => {
  onTestFailed(showLogs);
  await cli(["scale", "fleet", "example", "--replicas", "3"]);
  const started = async () => (await containers())["local-runtime"].State.StartedAt;
  const before = await started();

  const others = [...LOCAL_SERVICES.filter((name) => name !== "local-runtime"), "nats"];
  await compose("rm", "--stop", "--force", ...others);
  expect(await tell(match, "alone")).toBe("ACK: alone");
  await up();

  expect(await started()).toBe(before);
  expect(await compose("logs", "fleet")).toContain("loaded a snapshot");
  expect(await tell(match, "LABEL round two")).toBe("ACK: LABEL round two");
  await expect
    .poll(() => json("get", "gs", match.gameServerName))
    .toMatchObject({ metadata: { labels: { "agones.dev/sdk-round": "two" } }, status: { state: "Allocated" } });
  // This takes the runtime, whose connection to NATS was cut.
  await cli(["scale", "fleet", "example", "--replicas", "4"]);
  await expect.poll(() => names("Ready")).toHaveLength(3);
  await cli(["scale", "fleet", "example", "--replicas", "3"]);
  await up();
  expect(await started()).toBe(before);
  expect((await json("get", "fleet", "example")).spec.replicas).toBe(3);
  expect(await names("Allocated")).toEqual([match.gameServerName]);
});

test("a game image is added as the page says, and a killed runtime's servers are replaced", async () => {
  onTestFailed(showLogs);
  const folder = temporaryFolder();
  const game = `localhost/${PROJECT}-game`;
  const runtime = `localhost/${PROJECT}-runtime`;
  const write = (name, text) => writeFileSync(join(folder, name), text, { mode: 0o755 });
  write("server", `#!/usr/bin/env node\n${readFileSync(new URL("own-game.cjs", import.meta.url), "utf8")}`);
  write("Dockerfile", "FROM scratch\nCOPY server /game/server\n");
  await docker("build", "-t", `${game}:1`, folder);
  mkdirSync(join(folder, "my-game"));
  write(
    "my-game/Dockerfile",
    blocks("dockerfile")[0].replace("localhost/matchyard:compose", IMAGE).replace("my-game:1", `${game}:1`),
  );
  write(
    "override.yml",
    blocks("yaml")[0]
      .replace("build: my-game", `build: ${folder}/my-game`)
      .replace("localhost/my-game-runtime", runtime),
  );

  await cli(["scale", "fleet", "example", "--replicas", "2"]);
  await expect.poll(() => names("Ready")).not.toEqual([]);
  const old = [...(await names("Ready")), ...(await names("Allocated"))];
  await compose("kill", "local-runtime");
  try {
    await run("sh", ["-ec", blocks("sh").at(-1)], {
      env: { ...env, COMPOSE_FILE: `${env.COMPOSE_FILE}:${folder}/override.yml` },
    });
    const fleet = readFileSync(EXAMPLE_FLEET, "utf8").replace("name: example", "name: mine");
    await cli(["apply", "-f", "-"], fleet.replace("matchyard/example-game", "my-game:1"));
    await expect.poll(() => names("Ready", "mine")).toHaveLength(2);
    expect(await tell(await allocate("mine"), "hello")).toBe("my game heard hello");

    await expect.poll(async () => (await names("Ready")).filter((name) => !old.includes(name))).toHaveLength(2);
    expect(await names("Allocated")).toEqual([]);
    expect(await tell(await allocate("example"), "hello")).toBe("ACK: hello");
  } finally {
    await compose("rm", "--stop", "--force", "local-runtime");
    await docker("rmi", `${game}:1`, runtime);
  }
});

test("a sidecar on the host attaches to a dev server through the api's port", async () => {
  onTestFailed(showLogs);
  const stack = { MATCHYARD_SERVER: API, MATCHYARD_TOKEN: token };
  const { sdk } = await attachSidecar(["sidecar", "-f", "-"], { env: stack, input: devManifest("laptop") });
  const state = async () => (await json("get", "gs", "laptop")).status.state;
  await expect.poll(state).toBe("Scheduled");
  await sdk.ready();
  await expect.poll(state).toBe("Ready");
  await sdk.shutdown();
  await expect.poll(state).toBe("Scheduled");
});
