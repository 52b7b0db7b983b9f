// The stack that benchmarks run on: NATS with fsync on, and each service in a process of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findNatsServer } from "../../dist/infra/nats/find.js";
import { startNatsServer } from "../../dist/infra/nats/server.js";
import { Host } from "../../dist/services/tools/launcher/host.js";
import { readManifests } from "../../dist/shared/agones/manifest.js";
import { applyManifests } from "../../dist/shared/domain/apply.js";
import { fleetStatus } from "../../dist/shared/domain/fleet-status.js";
import { emit } from "../../dist/shared/domain/rule.js";
import { PAUSE_MS } from "../../dist/shared/log/read-pacing.js";
import { createLogger } from "../../dist/shared/service/logger.js";
import { DEFAULT_SETTINGS, variableFor } from "../../dist/shared/settings/settings.js";
import { start as startRuntime } from "./simulated-runtime.mjs";

export const MAIN = fileURLToPath(new URL("../../dist/services/tools/cli/main.js", import.meta.url));
/** The services that take no part in an allocation, but read every event. */
export const BYSTANDERS = ["lifecycle", "fleet", "migration", "autoscaler", "archivist", "api", "sdk-gateway"];
const FREE_PORTS = Object.fromEntries(
  ["api.port", "allocator.grpcPort", "allocator.httpPort", "gateway.port"].map((key) => [key, 0]),
);

export async function until(condition, what, withinMs = 300_000) {
  const deadlineMs = Date.now() + withinMs;
  while (!(await condition())) {
    if (Date.now() > deadlineMs) throw new Error(`gave up waiting for ${what}`);
    await sleep(20);
  }
}

export async function timed(action) {
  const startMs = performance.now();
  await action();
  return performance.now() - startMs;
}

/** The slowest of the api's own answers while `work` runs. */
export async function slowestCall(url, token, work) {
  let slowestMs = 0;
  let working = true;
  const call = async () => (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).text();
  await call();
  const calling = (async () => {
    for (; working; await sleep(100)) slowestMs = Math.max(slowestMs, await timed(call));
  })();
  await work().finally(() => {
    working = false;
  });
  await calling;
  return slowestMs;
}

export const fleetManifest = (name, replicas) => ({
  apiVersion: "agones.dev/v1",
  kind: "Fleet",
  metadata: { name },
  spec: {
    replicas,
    template: {
      spec: {
        ports: [{ name: "default", containerPort: 7654 }],
        template: { spec: { containers: [{ name: "game", image: "example/game:1" }] } },
      },
    },
  },
});

export const manifestsOf = (object) => readManifests(Buffer.from(JSON.stringify(object)), { fileName: "benchmark" });

/** A field of /proc/PID/status, in MB. */
export function megabytes(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const [, kilobytes] = new RegExp(`${field}:\\s+(\\d+)`).exec(status);
  return Number(kilobytes) / 1024;
}

export function cpuSeconds(pid) {
  // The fields are counted from after the program's name, which may hold spaces.
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  const [userTicks, systemTicks] = fields.slice(11, 13);
  return (Number(userTicks) + Number(systemTicks)) / 100;
}

const emitInput = { name: "benchmark", version: 1, decide: (_state, event) => emit(event) };

/** Makes one commit for each event, as real calls do. */
export async function commitAll({ writer }, events) {
  for (let from = 0; from < events.length; from += 5_000) {
    await Promise.all(
      events.slice(from, from + 5_000).map((event) => writer.commit(emitInput, event, { timeoutMs: 120_000 })),
    );
  }
}

/** Makes every Allocated server Ready again. */
export const readyAgain = (context) =>
  commitAll(
    context,
    [...context.reader.state.all("gs")]
      .filter(({ state }) => state === "Allocated")
      .map(({ key }) => ({ type: "Readied", entity: key })),
  );

export class Stack {
  directory = mkdtempSync(join(tmpdir(), "matchyard-bench-"));
  /** Each has a `name` and a `pid`. All except NATS also have `endpoints`. */
  processes = [];
  #stops = [];

  /** Runs `work` on a new stack, and leaves nothing behind. */
  static async with(work) {
    const stack = new Stack();
    try {
      const token = "benchmark";
      const onSpawn = (pid) => stack.processes.push({ name: "nats", pid });
      const nats = await startNatsServer({
        program: await findNatsServer(),
        directory: stack.directory,
        token,
        onSpawn,
      });
      stack.#stops.push(() => nats.stop());
      stack.settings = {
        ...FREE_PORTS,
        "nats.url": nats.url,
        "nats.token": token,
        "api.token": token,
        "gateway.secret": token,
      };
      return await work(stack);
    } finally {
      for (const stop of stack.#stops.reverse()) await stop();
      rmSync(stack.directory, { recursive: true, force: true });
    }
  }

  /** Resolves once the program has logged "ready". `PROFILE=DIR` leaves a CPU profile of each there. */
  async spawn(name, args, variables = {}) {
    const settings = Object.entries(this.settings).map(([key, value]) => [variableFor(key), String(value)]);
    const env = { ...process.env, ...Object.fromEntries(settings), ...variables };
    const profiling = process.env.PROFILE
      ? ["--cpu-prof", `--cpu-prof-dir=${process.env.PROFILE}`, `--cpu-prof-name=${name}.cpuprofile`]
      : [];
    const child = spawn(process.execPath, [...profiling, MAIN, ...args], {
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    const closed = once(child, "close");
    const stop = () => {
      child.kill();
      this.processes = this.processes.filter(({ pid }) => pid !== child.pid);
      return closed;
    };
    this.#stops.push(stop);
    const endpoints = await new Promise((resolve, reject) => {
      createInterface(child.stderr).on("line", (line) => {
        const entry = line.startsWith("{") ? JSON.parse(line) : { level: 50 };
        if (entry.level >= 40) console.error(`${name}: ${line}`);
        if (entry.msg === "ready") resolve(entry.endpoints);
      });
      closed.then(() => reject(new Error(`${name} ended before it was ready`)));
    });
    const started = { name, pid: child.pid, endpoints, stop };
    this.processes.push(started);
    return started;
  }

  serve = (name) => this.spawn(name, ["serve", name]);

  /** Runs `work` with a view of the log and the simulated runtime, which would otherwise share the load client's thread. */
  async joined(work) {
    const settings = { ...DEFAULT_SETTINGS, ...this.settings };
    const host = await Host.open(settings, createLogger("error"), new AbortController().signal);
    try {
      let context;
      const start = (serviceContext) => {
        context = serviceContext;
        return startRuntime(serviceContext);
      };
      await host.start("simulated-runtime", start, settings);
      return await work(context);
    } finally {
      await host.stop();
    }
  }

  /** Applies a fleet, and resolves once all its servers are Ready. */
  fill(name, replicas) {
    return this.joined(async ({ reader, writer }) => {
      await writer.commit(applyManifests, manifestsOf(fleetManifest(name, replicas)));
      await until(
        () => fleetStatus(reader.state, reader.state.fleet(`fleet/default/${name}`)).readyReplicas === replicas,
        "the fleet",
      );
    });
  }

  /** Ends every match of a fleet, and leaves it with `replicas` Ready servers. */
  release(name, replicas) {
    return this.joined(async (context) => {
      await readyAgain(context);
      await context.writer.commit(applyManifests, manifestsOf(fleetManifest(name, replicas)));
      await until(() => context.reader.state.count("gs") === replicas, "the fleet to shrink");
    });
  }

  /** Resolves once all its processes together use under a fifth of a core. */
  async settle() {
    // A paused reader looks idle, but has its work still to do.
    await sleep(PAUSE_MS);
    const total = () => this.processes.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0);
    await until(async () => {
      const before = total();
      await sleep(500);
      return total() - before < 0.1;
    }, "the stack to settle");
  }
}
