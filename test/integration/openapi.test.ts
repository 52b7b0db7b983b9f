// The api against its own description, and who may call what.

import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import { expect, test } from "vitest";
import { openApiRoutes } from "../../services/api/routes/openapi.ts";
import { createServer } from "../../services/api/server.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { schemaValidator, startApi, TOKENS } from "../support/api.ts";
import { serverManifest } from "../support/manifests.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { startStack } from "../support/stack.ts";

const operationsOf = ({ paths }) =>
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );

test("a route cannot be added undescribed, and would need the full token", async () => {
  const server = createServer({ full: "full", read: "read" }, silentLogger, systemClock);
  server.get("/early", async () => ({}));
  openApiRoutes(server);
  expect(() => server.get("/v1/new", async () => ({}))).toThrow("GET /v1/new is not described");
  const status = async (token) =>
    (await server.inject({ url: "/early", headers: { authorization: `Bearer ${token}` } })).statusCode;
  expect([await status("read"), await status("full")]).toEqual([403, 200]);
});

test("the read-only token opens every GET and nothing else, and no route under /v1 is public", async () => {
  const log = await joinLog(await startNats());
  await expect(startApi(log, { "api.readToken": ` ${TOKENS["api.token"]}\n` })).rejects.toThrow("must differ");
  const { call } = await startApi(log);
  const token = TOKENS["api.readToken"];
  const operations = operationsOf(await (await call("/v1/openapi.json", { token })).json());
  const routes = operations.filter(({ path }) => path.startsWith("/v1/") && path !== "/v1/sidecar");
  expect(routes.map(({ operationId }) => operationId)).toEqual(expect.arrayContaining(["apply", "createSidecarToken"]));
  for (const { path, method } of routes) {
    const status = async (token) => {
      const response = await call(path.replace("{kind}", "gs").replace(/{\w+}/g, "a"), { method, token });
      await response.body.cancel();
      return response.status;
    };
    const [none, wrong, read, full] = await Promise.all(["", "wrong", token, TOKENS["api.token"]].map(status));
    expect([none, wrong, read], `${method} ${path}`).toEqual([401, 401, method === "get" ? full : 403]);
    expect([401, 403, 500], `${method} ${path}`).not.toContain(full);
  }
  expect((await call("/v1/apply?dryRun=true", { method: "POST", token })).status).toBe(403);

  const without = await startApi(log, { "api.readToken": "" });
  for (const token of ["", " ", TOKENS["api.readToken"]]) {
    expect((await without.call("/v1/gs", { token })).status).toBe(401);
  }
});

const OTHERS = `
apiVersion: agones.dev/v1
kind: GameServer
metadata: {name: dev, annotations: {agones.dev/dev-address: 127.0.0.1}}
spec:
  ports: [{portPolicy: Static, hostPort: 7654, containerPort: 7654}]
  counters: {rooms: {capacity: 9223372036854775807}}
  lists: {maps: {values: [a]}}
  template: {spec: {containers: [{name: game, image: game}]}}
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: idle}
spec: {fleetName: absent, policy: {type: Counter, counter: {key: rooms, bufferSize: 1, maxCapacity: 9}}}
---
apiVersion: multicluster.agones.dev/v1
kind: GameServerAllocationPolicy
metadata: {name: here}
spec: {priority: 1, weight: 1, connectionInfo: {clusterName: here, namespace: default}}
`;

test("the document is valid OpenAPI 3.1, and a running stack answers as it says", async () => {
  const { endpoints } = await startStack();
  const call = (path, init, token = endpoints.token) =>
    fetch(endpoints.api + path, { ...init, headers: { authorization: `Bearer ${token}` } });
  const document = await (await call("/v1/openapi.json", {}, endpoints.readToken)).json();
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  const operations = operationsOf(document);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  for (const { path, parameters = [] } of operations) {
    const declared = parameters.filter((parameter) => parameter.in === "path").map(({ name }) => `{${name}}`);
    expect(declared, path).toEqual(path.match(/{\w+}/g) ?? []);
  }

  const errorsOf = schemaValidator(document);
  async function callOperation(id, url, { body, status = 200 } = {}) {
    const { path, method } = operations.find(({ operationId }) => operationId === id);
    const at = (...keys) => ["paths", path, method, ...keys];
    const isJson = typeof body === "object";
    if (isJson) expect(errorsOf(at("requestBody", "content", "application/json", "schema"), body)).toEqual([]);
    const response = await call(`/v1/${url}`, { method, body: isJson ? JSON.stringify(body) : body });
    const text = await response.text();
    expect(response.status, text).toBe(status);
    const [type] = response.headers.get("content-type").split(";");
    const [key, values] = type === "application/json" ? ["schema", [text]] : ["x-itemSchema", text.match(/.+/g)];
    const schema = at("responses", status === 200 ? 200 : "default", "content", type, key);
    for (const value of values) expect(errorsOf(schema, JSON.parse(value)), value).toEqual([]);
    expect(errorsOf(schema, 7), "the schema says something").not.toEqual([]);
    return JSON.parse(values[0]);
  }

  const fleet = readFileSync(new URL("../../infra/example/fleet.yaml", import.meta.url), "utf8");
  const [{ name }] = (await callOperation("apply", "apply", { body: fleet.replace(/replicas: \d+/, "replicas: 1") }))
    .applied;
  await callOperation("apply", "apply", { body: OTHERS });
  await callOperation("apply", "apply?dryRun=true", { body: serverManifest({ ports: null, health: null }) });
  await callOperation("listObjects", "gs");
  await expect.poll(async () => (await (await call(`/v1/fleet/${name}`)).json()).status.readyReplicas).toBe(1);
  const selectors = [{ matchLabels: { "agones.dev/fleet": name } }];
  await callOperation("allocate", "gameserverallocation", {
    body: { namespace: "default", gameServerSelectors: selectors },
  });
  await callOperation("allocate", "gameserverallocation", { body: { namespace: "empty" }, status: 429 });
  for (const kind of ["gs", "gss", "fleet", "fas", "gsap", "nodes"]) {
    const [first] = (await callOperation("listObjects", kind)).items;
    await callOperation("getObject", `${kind}/${first.metadata.name}`);
  }
  await callOperation("getObject", "gs/absent", { status: 404 });
  await callOperation("listObjects", "gs?namespace=NO", { status: 400 });
  await callOperation("scale", `fleet/${name}/scale`, { body: { replicas: 0 } });
  await callOperation("getRollout", `fleet/${name}/rollout`);
  await callOperation("listRevisions", `fleet/${name}/rollout/revisions`);
  await callOperation("getRevision", `fleet/${name}/rollout/revisions/1`);
  await callOperation("undoRollout", `fleet/${name}/rollout/undo?toRevision=1`);
  await callOperation("pauseRollout", `fleet/${name}/rollout/pause`);
  await callOperation("promoteRollout", `fleet/${name}/rollout/promote`, { status: 409 });
  await callOperation("createSidecarToken", "gs/dev/sidecar-token");
  const addresses = [{ type: "ExternalIP", address: "203.0.113.9" }];
  await callOperation("setNodeAddresses", "nodes/node-1/addresses", { body: { addresses } });
  await callOperation("replaceNode", "nodes/node-2/replace");
  await callOperation("deleteObject", "gs/dev");
  expect((await callOperation("listMatches", "matches")).items).toHaveLength(1);
  await callOperation("listEvents", "events");
  await callOperation("exportArchive", "archive");
  await callOperation("getExcerpt", "archive/excerpt?name=dev");
  await callOperation("getFormat", "format");
  await callOperation("raiseFormat", "format/raise");
  await callOperation("getOpenApi", "openapi.json");
});
