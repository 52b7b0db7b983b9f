import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { pathOf } from "../../shared/agones/kube-objects.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { systemClock as clock } from "../../shared/support/clock.ts";
import { temporaryFolder } from "../support/folders.ts";
import { silentLogger as logger } from "../support/services.ts";
import { startApiProxy } from "./api-proxy.ts";
import { gameNamespace, kubectl, restartApiServer, SYSTEM } from "./support.ts";

const namespace = gameNamespace();
const type = { root: "/api/v1", plural: "configmaps" };
const admin = new KubeClient({ "kube.config": "" });
const here = (...args) => kubectl("-n", namespace, ...args);
const newToken = async (...args) => (await here("create", "token", "watcher", ...args)).trim();

beforeAll(async () => {
  await here("create", "serviceaccount", "watcher");
  await here("create", "role", "watcher", "--verb=get,list,watch", "--resource=configmaps");
  await here("create", "rolebinding", "watcher", "--role=watcher", `--serviceaccount=${namespace}:watcher`);
});

afterAll(async () => {
  admin.close();
  await here("delete", "serviceaccount,role,rolebinding,secret", "watcher", "--ignore-not-found");
  await here("delete", "configmaps", "-l", "watched");
});

let groups = 0;

/** An informer of ConfigMaps that are this test's alone, with a token in a file as in a pod. */
async function watch({ names = ["a"], token = undefined, direct = false, meddle = undefined, ...options } = {}) {
  const group = `group-${++groups}`;
  const create = (name) =>
    admin.request(pathOf(type, namespace), {
      method: "POST",
      body: { metadata: { name: `${group}.${name}`, labels: { watched: group } } },
    });
  const remove = (name) => admin.request(pathOf(type, namespace, `${group}.${name}`), { method: "DELETE" });
  for (const name of names) await create(name);

  const proxy = await startApiProxy();
  if (meddle) proxy.meddle = meddle;
  const folder = temporaryFolder();
  const tokenFile = join(folder, "token");
  const configFile = join(folder, "config");
  writeFileSync(tokenFile, token ?? (await newToken()));
  const config = {
    // The library takes plain HTTP only with this.
    clusters: [{ name: "proxy", cluster: { server: proxy.url, "insecure-skip-tls-verify": true } }],
    users: [{ name: "watcher", user: { "auth-provider": { name: "tokenFile", config: { tokenFile } } } }],
    contexts: [{ name: "test", context: { cluster: "proxy", user: "watcher" } }],
    "current-context": "test",
  };
  writeFileSync(configFile, JSON.stringify(config));

  const client = new KubeClient({ "kube.config": direct ? "" : configFile });
  const informer = new Informer({
    client,
    clock,
    logger,
    type,
    namespace,
    labelSelector: `watched=${group}`,
    ...options,
  });
  const changes = [];
  informer.onChange.add(({ item, deleted }) => changes.push((deleted ? "-" : "+") + item.metadata.name.split(".")[1]));
  onTestFinished(() => informer.stop().then(() => client.close()));
  await informer.start();
  if (!direct) await expect.poll(() => proxy.requests.some((sent) => sent.isWatch && sent.status === 200)).toBe(true);
  // Without the selector, it only asks for the newest version, to notice a restored etcd.
  const lists = () => proxy.requests.filter(({ isWatch, query }) => !isWatch && query.has("labelSelector"));
  return { informer, client, proxy, changes, create, remove, lists, tokenFile };
}

test("a list is read in pages, and from the start again if a page has expired", async () => {
  let pages = 0;
  const meddle = ({ isWatch }) => (!isWatch && ++pages === 2 ? { status: 410 } : undefined);
  const { changes, lists } = await watch({ names: ["a", "b", "c", "d", "e"], pageSize: 2, meddle });
  expect(changes).toEqual(["+a", "+b", "+c", "+d", "+e"]);
  expect(lists().map(({ query }) => query.has("continue"))).toEqual([false, true, false, true, true]);
});

test("a socket that goes silent is given up, and nothing is missed", async () => {
  let isSilenced = false;
  const { proxy, changes, create, remove, lists } = await watch({ watchSeconds: 1 });
  // Whichever watch is open or comes next is the one to go silent.
  proxy.meddle = () => {
    if (!isSilenced) setImmediate(proxy.silence);
    isSilenced = true;
  };
  await expect.poll(() => isSilenced).toBe(true);
  await create("b");
  await remove("a");
  await expect.poll(() => changes).toEqual(["+a", "+b", "-a"]);
  expect(lists()).toHaveLength(1);
});

/** An informer that is kept from the API server while `a` is deleted and `b` is made anew. */
async function leftBehind() {
  const watching = await watch({ names: ["a", "b", "c"] });
  const { informer, proxy, changes, create, remove } = watching;
  proxy.meddle = () => ({ status: 503 });
  proxy.cut();
  await expect.poll(() => informer.notReadyReason).toContain("cannot watch configmaps");
  await remove("a");
  await remove("b");
  await create("b");
  expect(changes).toEqual(["+a", "+b", "+c"]);
  return watching;
}

async function expectNewList({ informer, changes, create, lists }) {
  await expect.poll(() => changes.slice(3)).toEqual(["-b", "+b", "-a"]);
  await create("d");
  await expect.poll(() => changes.slice(6)).toEqual(["+d"]);
  expect(lists().filter(({ status }) => status === 200)).toHaveLength(2);
  expect(informer.notReadyReason).toBeUndefined();
}

test("410 as an HTTP status leads to a new list, which tells objects apart by UID", async () => {
  const behind = await leftBehind();
  behind.proxy.meddle = ({ isWatch }) => (isWatch && behind.lists().length === 1 ? { status: 410 } : undefined);
  await expectNewList(behind);
});

test("after a 429 it waits as long as it was asked to, and goes on where it was", async () => {
  const { proxy, changes, create, lists } = await watch();
  const next = proxy.requests.length;
  proxy.meddle = () =>
    proxy.requests.length === next + 1 ? { status: 429, headers: { "retry-after": "2" } } : undefined;
  proxy.cut();
  await create("b");
  await expect.poll(() => changes).toEqual(["+a", "+b"]);
  const [refused, retried] = proxy.requests.slice(next);
  expect(retried.atMs - refused.atMs).toBeGreaterThan(1_900);
  expect(lists()).toHaveLength(1);
});

test("a token that is revoked is replaced by the one in its file", async () => {
  await here("create", "secret", "generic", "watcher");
  const token = await newToken("--bound-object-kind=Secret", "--bound-object-name=watcher");
  const { informer, changes, create, tokenFile } = await watch({ token, watchSeconds: 1 });
  await here("delete", "secret", "watcher");
  await expect.poll(() => informer.notReadyReason).toContain("Unauthorized");
  await create("b");
  writeFileSync(tokenFile, await newToken());
  await expect.poll(() => changes).toEqual(["+a", "+b"]);
  expect(informer.notReadyReason).toBeUndefined();
});

test("a live read says that an object is absent only if the API server does", async () => {
  const { client, proxy } = await watch();
  const path = pathOf(type, namespace, "absent");
  expect(await client.find(path)).toBeUndefined();
  proxy.meddle = () => ({ status: 404 });
  await expect(client.find(path)).rejects.toMatchObject({ status: 404 });
});

test("it outlives a restart of the API server, and the 410 that then comes as an ERROR event", async () => {
  const behind = await leftBehind();
  const { informer, changes, create, remove } = await watch({ names: ["a", "b"], direct: true });
  const restarted = restartApiServer();
  await expect.poll(() => informer.notReadyReason, { interval: 20 }).toContain("cannot watch configmaps");
  await restarted;
  // The new API server remembers no changes from before its start.
  behind.proxy.meddle = () => undefined;
  await create("c");
  await remove("a");
  await expect.poll(() => changes).toEqual(["+a", "+b", "+c", "-a"]);
  expect(informer.notReadyReason).toBeUndefined();
  await expectNewList(behind);
  expect(behind.proxy.requests.map(({ status }) => status)).not.toContain(410);
  // The release's own watches must come back too.
  await kubectl("wait", "-n", SYSTEM, "--for=condition=Available", "deployments", "--all", "--timeout=2m");
  await kubectl("wait", "--for=condition=Available", "apiservices", "--all", "--timeout=2m");
});
