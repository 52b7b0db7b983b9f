// Fleets of the example game on a running stack, driven by the command line and watched through the log.
import { expect } from "vitest";
import { fleetStatus } from "../../shared/domain/fleet-status.ts";
import { fleetManifest } from "./manifests.ts";
import { joinLog } from "./services.ts";
import { startStack } from "./stack.ts";

export function exampleFleet(name, replicas, container = {}) {
  const containers = [{ name: "game", image: "matchyard/example-game", ...container }];
  const spec = {
    ports: [{ name: "default", containerPort: 7654 }],
    // On a busy machine, Node takes long to start.
    health: { initialDelaySeconds: 120, periodSeconds: 30 },
    template: { spec: { containers } },
  };
  return fleetManifest({ replicas, template: { spec } }, { name });
}

export async function startFleets(set = {}, onFinished = undefined) {
  const stack = await startStack({ set, onFinished });
  const log = await joinLog(stack.nats, onFinished);
  const fleet = (name) => log.state.fleet(`fleet/default/${name}`);
  /** Resolves with all that it printed. */
  async function run(...args) {
    const { code, stdout, stderr } = await stack.cli(...args);
    expect(code, stdout + stderr).toBe(0);
    await log.reader.catchUp();
    return stdout + stderr;
  }
  return {
    stack,
    log,
    run,
    apply: (...objects) =>
      run("apply", "-f", "-", { input: objects.map((object) => JSON.stringify(object)).join("\n") }),
    size: (name) => fleet(name)?.desiredReplicas,
    status: (name) => fleetStatus(log.state, fleet(name)),
    logged: (type) => log.events.filter((event) => event.type === type),
  };
}
