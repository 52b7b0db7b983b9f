// The benchmark's dev servers, as a client of the Kubernetes API makes and sees them.
import { setTimeout as sleep } from "node:timers/promises";
import { GAME_SERVERS, pathOf } from "../../../dist/shared/agones/kube-objects.js";
import { until } from "../stack.mjs";

export const FLEET = "arena";
const PATH = pathOf(GAME_SERVERS, "default");
const POLL_MS = 250;
const SHOWN_WITHIN_MS = 240_000;
const LAST_FEW = 50;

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

/** Polls are cheap ones, and far apart, because the API server shares the cores with what is measured. */
async function pollUntil(condition, what) {
  const deadlineMs = Date.now() + SHOWN_WITHIN_MS;
  while (!(await condition())) {
    if (Date.now() > deadlineMs) throw new Error(`gave up waiting for ${what}`);
    await sleep(POLL_MS);
  }
}

async function firstWhere(client, fieldSelector) {
  const { items } = await client.request(PATH, { query: { fieldSelector, limit: "1" } });
  return items[0];
}

export const allShowReady = (client) =>
  pollUntil(async () => !(await firstWhere(client, "status.state!=Ready")), "every object to show Ready");

/** Objects are written in about the order of their changes, so the last few stand for all. */
export async function showAllocated(client, names) {
  for (const name of names.slice(-LAST_FEW)) {
    const isShown = async () => (await client.request(`${PATH}/${name}`)).status.state === "Allocated";
    await pollUntil(isShown, `${name} to show Allocated`);
  }
}
