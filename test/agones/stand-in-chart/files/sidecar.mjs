// The writes of Agones's sidecar, with the pod's own token: it lists its GameServer by name, and sends JSON patches
// that test the resourceVersion, until they land. It judges no health; POST /unhealthy stands for that verdict.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const { GAMESERVER_NAME: name, POD_NAMESPACE, KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT } = process.env;
const mounted = (file) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${file}`, "utf8");

const kube = (method, suffix, body) =>
  new Promise((resolve, reject) => {
    const path = `/apis/agones.dev/v1/namespaces/${POD_NAMESPACE}/gameservers${suffix}`;
    const headers = { authorization: `Bearer ${mounted("token")}`, "content-type": "application/json-patch+json" };
    const to = { host: KUBERNETES_SERVICE_HOST, port: KUBERNETES_SERVICE_PORT, ca: mounted("ca.crt") };
    request({ ...to, method, path, headers }, async (response) => {
      const answer = await text(response).catch(String);
      if (response.statusCode === 200) resolve(answer);
      else reject(new Error(answer));
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  }).then(JSON.parse);

const read = async () => (await kube("GET", `?fieldSelector=metadata.name%3D${name}`)).items[0];

let writes = Promise.resolve();
/** `change` gives values by JSON pointer. */
function write(change) {
  writes = writes.then(async () => {
    for (;;) {
      try {
        const server = await read();
        const test = { op: "test", path: "/metadata/resourceVersion", value: server.metadata.resourceVersion };
        const changes = Object.entries(change(server)).map(([path, value]) => ({ op: "add", path, value }));
        return await kube("PATCH", `/${name}`, [test, ...changes]);
      } catch (error) {
        console.log(error.message);
        await sleep(200);
      }
    }
  });
}

let reservation;
function enter(state, seconds = 0) {
  clearTimeout(reservation);
  write(({ metadata, status }) => {
    if (metadata.deletionTimestamp || status.state === "Shutdown" || status.state === "Unhealthy") return {};
    const now = Date.now();
    clearTimeout(reservation);
    if (seconds > 0) reservation = setTimeout(enter, seconds * 1000, "RequestReady");
    return {
      "/status/state": state,
      "/status/reservedUntil": seconds > 0 ? `${new Date(now + seconds * 1000).toISOString().slice(0, -5)}Z` : null,
      ...(state === "Allocated" && { "/metadata/annotations/agones.dev~1last-allocated": new Date(now).toISOString() }),
    };
  });
}

const setKey = (field, { key, value }) => write(() => ({ [`/metadata/${field}/agones.dev~1sdk-${key}`]: value }));

const ROUTES = {
  "/ready": () => enter("RequestReady"),
  "/allocate": () => enter("Allocated"),
  "/reserve": ({ seconds }) => enter("Reserved", Number(seconds)),
  "/shutdown": () => enter("Shutdown"),
  "/unhealthy": () => enter("Unhealthy"),
  "/metadata/label": (body) => setKey("labels", body),
  "/metadata/annotation": (body) => setKey("annotations", body),
  "/v1beta1/counters/rooms": ({ countDiff }) =>
    write(({ status }) => ({ "/status/counters/rooms/count": status.counters.rooms.count + Number(countDiff) })),
  "/v1beta1/lists/players:addValue": ({ value }) =>
    write(({ status }) => ({ "/status/lists/players/values": [...(status.lists.players.values ?? []), value] })),
  "/alpha/player/connect": ({ playerID }) =>
    write(({ status: { players } }) => {
      const ids = [...(players.ids ?? []), playerID];
      return { "/status/players/ids": ids, "/status/players/count": ids.length };
    }),
  "/gameserver": async () => {
    const { metadata, status } = await read();
    return { object_meta: { name, labels: metadata.labels }, status };
  },
};

createServer(async (request, response) => {
  const body = JSON.parse((await text(request)) || "{}");
  const answer = await Promise.resolve(ROUTES[request.url]?.(body)).catch(({ message }) => ({ message }));
  response.end(JSON.stringify(answer ?? {}));
}).listen(9358, "127.0.0.1");
process.on("SIGTERM", () => process.exit(0));
