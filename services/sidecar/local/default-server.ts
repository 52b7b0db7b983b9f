import type { GameServerView } from "../../../shared/sdk/view.ts";

export interface LocalServer {
  view: GameServerView;
  resourceVersion: string;
}

/** What Agones's local mode serves. Games' own tests rely on these values. */
export const defaultServer = (uid: string, nowMs: number): LocalServer => ({
  resourceVersion: "v1",
  view: {
    objectMeta: {
      name: "local",
      namespace: "default",
      uid,
      generation: "1",
      creationTimestamp: String(Math.floor(nowMs / 1_000)),
      deletionTimestamp: "0",
      annotations: { annotation: "true" },
      labels: { islocal: "true" },
    },
    spec: { health: { disabled: false, periodSeconds: 3, failureThreshold: 5, initialDelaySeconds: 10 } },
    status: {
      state: "Ready",
      address: "127.0.0.1",
      addresses: [],
      ports: [{ name: "default", port: 7777 }],
      players: null,
      counters: { rooms: { count: "1", capacity: "10" } },
      lists: { players: { capacity: "100", values: ["test0", "test1", "test2"] } },
    },
  },
});
