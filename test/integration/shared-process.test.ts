// Several services in one process: `matchyard serve NAME NAME…`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { jointReason } from "../../services/tools/launcher/health.ts";
import { Host } from "../../services/tools/launcher/host.ts";
import { checkServiceNames } from "../../services/tools/launcher/services.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { deferred } from "../../shared/support/async.ts";
import { temporaryFolder } from "../support/folders.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { environmentFor, MAIN, serve, silentLogger } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { givenEvents, readyServer } from "../support/world.ts";

test.each([
  [["api", "fleets"], 'there is no service "fleets"'],
  [["fleet", "api", "fleet"], "fleet is named twice"],
  [["api", "sidecar"], "a sidecar runs by itself"],
  [["shadow", "api", "fleet"], "fleet cannot run on a shadow's log"],
])("%j is refused", (names, cause) => {
  expect(() => checkServiceNames(names)).toThrow(cause);
});

test("services share one reader and one health port, and all start again after a recovery", async () => {
  const nats = await startNats();
  const names = ["lifecycle", "fleet", "archivist", "sdk-gateway", "ping"];
  const healthPort = await lastingPort();
  const ports = { "health.port": healthPort, "gateway.port": await lastingPort(), "ping.udpPort": 0 };
  const settings = { ...nats.settings, ...ports, "ping.httpPort": await lastingPort(), "gateway.secret": "secret" };
  const env = { ...process.env, ...environmentFor(settings) };
  const child = spawn(process.execPath, [MAIN, "serve", ...names], { env, stdio: "ignore" });
  const exited = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  const read = (port, path) => fetch(`http://127.0.0.1:${port}${path}`).then((response) => response.text(), String);
  const ready = () => read(healthPort, "/ready");
  await expect.poll(ready).toBe("ok\n");

  const connection = await connect({ servers: nats.url, token: nats.token });
  onTestFinished(() => connection.close());
  const { streams } = await connection.jetstreamManager();
  const text = await read(healthPort, "/metrics");
  const families = text.match(/^# TYPE \w+/gm);
  expect(families).toEqual([...new Set(families)]);
  const expectAllAtWork = async () => {
    const series = seriesOf(await read(healthPort, "/metrics"));
    expect(series).toHaveProperty("matchyard_migration_brake_engaged");
    for (const name of names) {
      expect(series[`agones_healthcheck_status{check=${name}}`], name).toBe(0);
      expect(series[`matchyard_writer_backlog{writer=${name}}`], name).toBeDefined();
    }
    expect(await read(settings["ping.httpPort"], "/")).toBe("ok");
  };
  await expectAllAtWork();

  await streams.delete(STREAM);
  await expect.poll(ready).toMatch(/^the log is damaged/);
  expect(await runProgram(process.execPath, [MAIN, "recover"], { env })).toMatchObject({ code: 0 });
  await expect.poll(ready).toBe("ok\n");
  await expectAllAtWork();

  child.kill("SIGTERM");
  expect((await exited)[0]).toBe(0);
});

test("a process can be asked whether it is ready apart from a service that cannot watch the API server", async () => {
  const file = join(temporaryFolder(), "kubeconfig");
  const clusters = [{ name: "c", cluster: { server: `https://127.0.0.1:${await lastingPort()}` } }];
  const contexts = [{ name: "c", context: { cluster: "c", user: "u" } }];
  writeFileSync(file, JSON.stringify({ clusters, users: [{ name: "u" }], contexts, "current-context": "c" }));
  const { endpoints } = await serve(["lifecycle", "kube-resources"], await startNats(), { "kube.config": file });
  const ready = async (query) => (await fetch(`${endpoints.health}/ready${query}`)).text();
  expect(await ready("")).toMatch(/^kube-resources: cannot watch/);
  expect(await ready("?exclude=kube-resources")).toBe("ok\n");
  expect(await ready("?exclude=kube-resources&exclude=lifecycle")).toMatch(/^kube-resources: cannot watch/);
});

test("a service that waits at its start holds up no other, and one that fails ends that wait", async () => {
  const nats = await startNats();
  const settings = { ...DEFAULT_SETTINGS, ...nats.settings };
  const host = await Host.open(settings, silentLogger, new AbortController().signal);
  onTestFinished(() => host.stop());
  await nats.stop();
  await expect.poll(() => host.reader.current).toBe(false);

  const failure = deferred();
  const stopped = [];
  const starts = {
    waiting: ({ writer }) => writer.commit(givenEvents, readyServer("a"), { timeoutMs: Infinity }),
    failing: () => failure.promise.then(() => Promise.reject(new Error("the port is taken"))),
    quick: async () => ({ stop: async () => stopped.push("quick") }),
  };
  const starting = host.startTogether(Object.entries(starts).map(([name, start]) => ({ name, start, settings })));
  await expect
    .poll(() => jointReason(["waiting", "quick"], (name) => host.notReadyReasonOf(name)))
    .toBe("waiting: starting; quick: the log is out of reach");

  failure.resolve();
  await expect(starting).rejects.toThrow("the port is taken");
  await host.stop();
  expect(stopped).toEqual(["quick"]);
});

test("a service that is ready is left out of the reason", () => {
  const reasons = { "kube-runtime": "cannot watch pods" };
  expect(jointReason(["fleet", "kube-runtime"], (name) => reasons[name])).toBe("kube-runtime: cannot watch pods");
  expect(jointReason(["kube-runtime"], (name) => reasons[name])).toBe("cannot watch pods");
});
