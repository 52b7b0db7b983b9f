// The program of a pod's sidecar container: the sidecar, and the pod's end of the tunnel to the gateway.
// It takes the sidecar's flags and variables, and those that `sidecarOptions` adds.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { openPodEnd, tunnelKeyOf } from "./tunnel.ts";

const POLL_MS = 20;

const { env } = process;
const token = env.POD_TOKEN ?? "";
writeFileSync(env.MATCHYARD_TOKEN_FILE ?? "", token, { mode: 0o600 });
const tunnel = await openPodEnd(tunnelKeyOf(token));
env.MATCHYARD_GATEWAY_URL = `http://127.0.0.1:${tunnel.sidecarPort}${env.POD_GATEWAY_PATH}`;

/** The runtime starts the game once the tunnel answers, so that must wait until the SDK is served. */
async function admitRuntime(): Promise<void> {
  while (!existsSync(join(env.MATCHYARD_SIDECAR_DIRECTORY ?? "", "endpoints.json"))) await delay(POLL_MS);
  await tunnel.listen(Number(env.POD_TUNNEL_PORT), "0.0.0.0");
  writeFileSync(env.POD_STARTED_FILE ?? "", "");
}

// The sidecar is a program that the runtime starts, and no part of this service, so it is loaded by its path.
const { runSidecar } = await import(new URL("../../sidecar/main.js", import.meta.url).href);
try {
  await Promise.race([runSidecar(process.argv.slice(2)), admitRuntime().then(() => new Promise(() => {}))]);
  process.exit(0);
} catch (error) {
  // Its last lines are quoted in the server's history, where a stack trace would push out the cause.
  console.error(String(error));
  process.exit(1);
}
