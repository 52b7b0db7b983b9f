// The benchmark's dev servers, as a client of the Kubernetes API makes and sees them.
import { createInterface } from "node:readline";
import { GAME_SERVERS, pathOf } from "../../../dist/shared/agones/kube-objects.js";
import { until } from "../stack.mjs";

export const FLEET = "arena";
const PATH = pathOf(GAME_SERVERS, "default");
const WATCH_WITHIN_MS = 600_000;

const devServer = (number) => ({
  apiVersion: "agones.dev/v1",
  kind: "GameServer",
  metadata: {
    name: `dev-${number}`,
    labels: { "agones.dev/fleet": FLEET },
    annotations: { "agones.dev/dev-address": "192.0.2.99", "agones.dev/auto-ready": "true" },
  },
  spec: {
    ports: [{ name: "default", portPolicy: "Static", hostPort: 10_000 + number, containerPort: 7654 }],
    template: { spec: { containers: [{ name: "game", image: "example/game:1" }] } },
  },
});

/** The webhook's Service leads to a pod only a moment after that pod is ready. */
export function admitting(client) {
  const request = { method: "POST", query: { dryRun: "All" }, body: devServer(0) };
  return until(() => client.request(PATH, request).catch(() => undefined), "the webhook", 60_000);
}

export async function createServers(client, count, callers) {
  const numbers = Array.from({ length: count }).keys();
  const caller = async () => {
    for (const number of numbers) await client.request(PATH, { method: "POST", body: devServer(number) });
  };
  await Promise.all(Array.from({ length: callers }, caller));
}

/** Resolves once `count` objects have shown `state`. A watch costs the API server far less than polling would. */
export async function showing(client, state, count) {
  const query = { watch: "true", fieldSelector: `status.state=${state}` };
  const names = new Set();
  // The API server ends a watch whose client falls behind. The next one begins with every object.
  while (names.size < count) {
    const response = await client.open(PATH, { query, timeoutMs: WATCH_WITHIN_MS });
    for await (const line of createInterface({ input: response })) {
      const { type, object } = JSON.parse(line);
      if (type === "ADDED") names.add(object.metadata.name);
      if (names.size >= count) break;
    }
    response.destroy();
  }
}
