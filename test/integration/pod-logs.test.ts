// From the api through kube-runtime to a stand-in for the API server. test/cluster reads the log of a real Pod.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serveLogs } from "../../services/kube-runtime/serve-logs.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { startApi } from "../support/api.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

test("only a server's own Pod is read, and only while someone listens", async () => {
  const open = new Set();
  const kubernetes = createServer(({ url }, response) => {
    const pod = { metadata: { uid: "pod-gs/default/a" }, spec: { containers: [{ name: "game" }] } };
    if (!url.includes("/log")) return response.end(JSON.stringify(pod));
    open.add(response.on("close", () => open.delete(response)));
    response.write(url);
  }).listen(0, "127.0.0.1");
  await once(kubernetes, "listening");
  onTestFinished(() => void kubernetes.close().closeAllConnections());

  const nats = await startNats();
  const log = await joinLog(nats);
  const config = join(nats.directory, "kubeconfig");
  const cluster = { server: `http://127.0.0.1:${kubernetes.address().port}`, "insecure-skip-tls-verify": true };
  const contexts = [{ name: "k", context: { cluster: "k" } }];
  writeFileSync(config, JSON.stringify({ clusters: [{ name: "k", cluster }], contexts, "current-context": "k" }));
  const client = new KubeClient({ "kube.config": config });
  await log.start("kube-runtime", async (context) => ({ stop: serveLogs({ ...context, client }) }));
  const { call } = await startApi(log);
  await log.given(readyServer("a"), readyServer("namesake"));
  const logs = (path) => call(`/v1/gs/${path}`, { method: "POST" });

  const reader = (await logs("a/logs?follow=true&tail=2")).body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (!text.includes("}")) text += (await reader.read()).value;
  expect(atob(JSON.parse(text).base64)).toBe(
    "/api/v1/namespaces/default/pods/a/log?container=game&tailLines=2&follow=true",
  );
  await reader.cancel();
  await expect.poll(() => open.size).toBe(0);

  expect((await (await logs("namesake/logs")).json()).error).toMatchObject({ reason: "Gone" });
  expect((await (await logs("a/logs?container=other")).json()).error.message).toContain("choose from game");
  const cordon = await call("/v1/nodes/node-1/cordon", { method: "PUT", body: '{"unschedulable":true}' });
  expect((await cordon.json()).message).toContain("use `kubectl cordon node-1`");
});
