// A stand-in for Agones 1.60: a Helm release with its names and rights, and a script that makes its controller's
// writes. Nothing happens between calls, but for the sidecars in the pods, so a test decides when Agones acts.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { vi } from "vitest";
import {
  EVENTS,
  FLEETS,
  GAME_SERVER_SETS,
  GAME_SERVERS,
  NODES,
  PODS,
  pathOf,
} from "../../shared/agones/kube-objects.ts";
import { bestAddress } from "../../shared/domain/addresses.ts";
import { hasStatus, KubeClient } from "../../shared/kube/client.ts";
import { ensureNamespaces, helm, IMAGE, kubectl } from "../cluster/release.ts";
import { say } from "../support/game.ts";
import { crds, FINALIZER, fleetObject, memberObject, podObject, setObject } from "./stand-in-objects.ts";

export { fleetObject, gameSpec, serverObject } from "./stand-in-objects.ts";

export const AGONES_SYSTEM = "agones-system";
const CHART = fileURLToPath(new URL("stand-in-chart", import.meta.url));
const BEFORE_READY = ["PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady"];

const isLeaving = ({ metadata, status }) => Boolean(metadata.deletionTimestamp) || status.state === "Shutdown";
const isHeld = ({ status }) => status.state === "Allocated" || status.state === "Reserved";
const ownedBy = (owner) => (object) => object.metadata.ownerReferences?.[0].uid === owner.metadata.uid;

/** Sends `METHOD PATH [JSON]` for a call of the REST SDK, or anything else for the id of the game's run. */
export const tell = ({ status }, text, options = {}) =>
  say(process.env.CLUSTER_GAME_HOST || status.address, status.ports[0].port, text, options);

/** Installs the release `agones`, with one game namespace. */
export async function installAgones(namespace) {
  await ensureNamespaces(AGONES_SYSTEM, namespace);
  const folder = mkdtempSync(`${tmpdir()}/stand-in-`);
  writeFileSync(`${folder}/values.json`, JSON.stringify({ image: IMAGE, namespaces: [namespace], crds: crds() }));
  await helm("install", "agones", CHART, "-n", AGONES_SYSTEM, "-f", `${folder}/values.json`).finally(() =>
    rmSync(folder, { recursive: true }),
  );
  const agones = new Agones(namespace);
  await agones.admitting();
  return agones;
}

export class Agones {
  client = new KubeClient({ "kube.config": "" });
  namespace: string;

  constructor(namespace) {
    this.namespace = namespace;
  }

  list = async (type) => (await this.client.request(pathOf(type, this.namespace))).items;
  create = (type, body) => this.client.request(pathOf(type, this.namespace), { method: "POST", body });
  server = (name) => this.client.find(pathOf(GAME_SERVERS, this.namespace, name));
  pod = (name) => this.client.find(pathOf(PODS, this.namespace, name));
  #put = (type, body, suffix = "") =>
    this.client.request(pathOf(type, this.namespace, body.metadata.name) + suffix, { method: "PUT", body });
  #delete = (type, { metadata }) =>
    this.client.request(pathOf(type, this.namespace, metadata.name), { method: "DELETE" });

  async servers(fleet = undefined) {
    const all = await this.list(GAME_SERVERS);
    return all.filter(({ metadata }) => !fleet || metadata.labels?.["agones.dev/fleet"] === fleet);
  }

  /** Resolves once the CRDs are served and the webhooks answer. */
  admitting() {
    const request = { method: "POST", body: fleetObject("trial", 0), query: { dryRun: "All" } };
    return vi.waitFor(() => this.client.request(pathOf(FLEETS, this.namespace), request), {
      timeout: 90_000,
      interval: 250,
    });
  }

  /** Creates a fleet and resolves with its servers, once they are Ready. */
  async startFleet(name, replicas, spec = undefined) {
    await this.create(FLEETS, fleetObject(name, replicas, spec));
    await this.settle();
    return this.servers(name);
  }

  /** Makes passes until nothing is left to do, and no server is starting or leaving but those that `waits` picks. */
  settle(waits = (_server) => false) {
    const once = async () => {
      const wrote = await this.pass();
      const busy = (await this.servers()).filter((each) => BEFORE_READY.includes(each.status.state) || isLeaving(each));
      const states = busy
        .filter((each) => !waits(each))
        .map(({ metadata, status }) => `${metadata.name} ${status.state}`);
      if (wrote || states.length > 0) throw new Error(`the stand-in has not settled: ${states.join(", ")}`);
    };
    return vi.waitFor(once, { timeout: 120_000, interval: 200 });
  }

  /** One step for each fleet, set and server. Resolves with whether any was due. */
  async pass() {
    const [fleets, sets, servers, pods] = await Promise.all(
      [FLEETS, GAME_SERVER_SETS, GAME_SERVERS, PODS].map(this.list),
    );
    const ports = new Set(servers.flatMap(({ spec }) => spec.ports.map(({ hostPort }) => hostPort)));
    const steps = [
      ...fleets.map((fleet) => this.#stepFleet(fleet, sets.filter(ownedBy(fleet)), servers)),
      ...sets.map((set) => this.#stepSet(set, servers.filter(ownedBy(set)))),
      ...servers.map((server) => this.#stepServer(server, pods.find(ownedBy(server)), ports)),
    ];
    const raced = (error) => hasStatus(error, 404, 409) || Promise.reject(error);
    return (await Promise.all(steps.map((step) => step.catch(raced)))).some(Boolean);
  }

  /** A rollout is as under Recreate: old sets go to 0 at once, and keep only their matches. */
  async #stepFleet(fleet, sets, servers) {
    const active = sets.find(({ spec }) => isDeepStrictEqual(spec.template, fleet.spec.template));
    const old = sets.filter((set) => set !== active);
    const held = old.flatMap((set) => servers.filter(ownedBy(set))).filter((each) => isHeld(each) && !isLeaving(each));
    const share = Math.max(0, fleet.spec.replicas - held.length);
    if (!active) return this.create(GAME_SERVER_SETS, setObject(fleet, share));
    for (const set of sets) {
      const replicas = set === active ? share : 0;
      if (set.spec.replicas !== replicas)
        return this.#put(GAME_SERVER_SETS, { ...set, spec: { ...set.spec, replicas } });
      if (set !== active && !servers.some(ownedBy(set))) return this.#delete(GAME_SERVER_SETS, set);
    }
    return this.#count(
      FLEETS,
      fleet,
      sets.flatMap((set) => servers.filter(ownedBy(set))),
    );
  }

  async #stepSet(set, members) {
    const present = members.filter((server) => !isLeaving(server));
    const surplus = present.length > set.spec.replicas ? present.find((server) => !isHeld(server)) : undefined;
    const removed = present.find(({ status }) => status.state === "Unhealthy") ?? surplus;
    if (removed) return this.enter(removed, "Shutdown");
    if (present.length < set.spec.replicas) return this.create(GAME_SERVERS, memberObject(set));
    return this.#count(GAME_SERVER_SETS, set, members);
  }

  async #count(type, owner, members) {
    const present = members.filter((server) => !isLeaving(server));
    const status = { ...owner.status, replicas: present.length };
    for (const state of ["Ready", "Reserved", "Allocated"])
      status[`${state.toLowerCase()}Replicas`] = present.filter((each) => each.status.state === state).length;
    if (type === FLEETS) status.allocations = Math.max(status.allocations ?? 0, status.allocatedReplicas);
    return !isDeepStrictEqual(status, owner.status) && this.#put(type, { ...owner, status }, "/status");
  }

  async #stepServer(server, pod, ports) {
    const { metadata, spec, status } = server;
    if (metadata.deletionTimestamp) {
      if (pod) return !pod.metadata.deletionTimestamp && this.#delete(PODS, pod);
      const finalizers = metadata.finalizers.filter((name) => name !== FINALIZER);
      return this.#put(GAME_SERVERS, { ...server, metadata: { ...metadata, finalizers } });
    }
    if (status.state === "Shutdown") return this.#delete(GAME_SERVERS, server);
    if (status.state === "PortAllocation") {
      for (const port of spec.ports) {
        for (port.hostPort = 7000; ports.has(port.hostPort); ) port.hostPort++;
        ports.add(port.hostPort);
      }
      return this.enter(server, "Creating", ["Normal", "PortAllocation", "Port allocated"]);
    }
    if (status.state === "Creating") {
      if (!pod) await this.create(PODS, podObject(server));
      return this.enter(server, "Starting", ["Normal", "Creating", `Pod ${metadata.name} created`]);
    }
    if (status.state === "Unhealthy" || status.state === "Error") return false;
    if (!pod || pod.status.phase === "Failed")
      return this.enter(server, "Unhealthy", ["Warning", "Unhealthy", pod ? "Pod has failed" : "Pod is missing"]);
    if (pod.status.phase === "Succeeded")
      return this.enter(server, "Shutdown", ["Normal", "Shutdown", "Pod is in Succeeded state"]);
    if (!pod.spec.nodeName || (status.state !== "Starting" && status.state !== "RequestReady")) return false;
    // Tests compare addresses later on, and the kubelet may report the pod's after the game is ready.
    if (status.state === "RequestReady" && !pod.status.podIPs) return false;
    await this.#place(server, pod);
    if (status.state === "Starting")
      return this.enter(server, "Scheduled", ["Normal", "Scheduled", "Address and port populated"]);
    if (!pod.spec.initContainers) {
      const game = pod.status.containerStatuses?.find(({ name, state }) => name === spec.container && state.running);
      if (!game) return false;
      metadata.annotations["agones.dev/ready-container-id"] = game.containerID;
    }
    return this.enter(server, "Ready", ["Normal", "Ready", "SDK.Ready() complete"]);
  }

  #addressesOf = async (nodeName) => (await this.client.request(pathOf(NODES, undefined, nodeName))).status.addresses;

  async #place({ spec, status }, pod) {
    const addresses = await this.#addressesOf(pod.spec.nodeName);
    Object.assign(status, {
      nodeName: pod.spec.nodeName,
      address: bestAddress(addresses).address,
      addresses: [...addresses, ...(pod.status.podIPs ?? []).map(({ ip }) => ({ type: "PodIP", address: ip }))],
      ports: spec.ports.map(({ name, hostPort }) => ({ name, port: hostPort })),
    });
  }

  /** An update of this very copy, and then the Event `[type, reason, message]`. */
  async enter(server, state, [type, reason, message] = []) {
    const written = await this.#put(GAME_SERVERS, { ...server, status: { ...server.status, state } });
    const { name, namespace, uid, resourceVersion } = written.metadata;
    const time = new Date().toISOString();
    const involvedObject = { apiVersion: "agones.dev/v1", kind: "GameServer", name, namespace, uid, resourceVersion };
    const component = message === "Node migration occurred" ? "migration-controller" : "gameserver-controller";
    const event = { type, reason, message, firstTimestamp: time, lastTimestamp: time, count: 1, source: { component } };
    if (type) await this.create(EVENTS, { metadata: { generateName: `${name}.` }, involvedObject, ...event });
    return written;
  }

  /** Allocates a Ready server of the fleet, and resolves with its object. */
  async allocate(fleet, labels = {}) {
    const server = (await this.servers(fleet)).find((each) => each.status.state === "Ready" && !isLeaving(each));
    if (!server) throw new Error(`fleet ${fleet} has no Ready server`);
    Object.assign(server.metadata.labels, labels);
    server.metadata.annotations["agones.dev/last-allocated"] = new Date().toISOString().replace("Z", "000000Z");
    return this.enter(server, "Allocated", ["Normal", "Allocated", "Allocated"]);
  }

  /** Agones's node rule, once: a server whose address its node lacks is ended. `settle` then replaces it. */
  async checkNodes() {
    const ended = [];
    for (const server of await this.servers()) {
      const { state, nodeName, address } = server.status;
      if (!nodeName || isLeaving(server) || state === "Unhealthy") continue;
      if ((await this.#addressesOf(nodeName)).some((listed) => listed.address === address)) continue;
      if (BEFORE_READY.includes(state)) {
        await this.#place(server, await this.pod(server.metadata.name));
        await this.enter(server, state, ["Warning", state, "Address updated due to Node migration"]);
      } else ended.push(await this.enter(server, "Unhealthy", ["Warning", "Unhealthy", "Node migration occurred"]));
    }
    return ended;
  }
}

/** Leaves the cluster without any release, game or CRD, from whatever state a test left it in. Use a new game namespace for each file. */
export async function clearCluster(namespace) {
  const quietly = (work) => work.catch(() => "");
  await quietly(kubectl("label", "secrets", "-n", AGONES_SYSTEM, "-l", "name=agones", "owner=helm", "--overwrite"));
  const releases = JSON.parse(await helm("list", "-A", "-o", "json"));
  for (const release of releases.filter(({ name }) => name !== "agones"))
    await helm("uninstall", release.name, "-n", release.namespace);
  const agones = new Agones(namespace);
  const remove = (type) =>
    quietly(agones.client.request(pathOf(type, namespace), { method: "DELETE", body: { gracePeriodSeconds: 0 } }));
  for (const { metadata } of (await quietly(agones.servers())) || []) {
    const body = { metadata: { finalizers: null } };
    await quietly(agones.client.request(pathOf(GAME_SERVERS, namespace, metadata.name), { method: "PATCH", body }));
  }
  await Promise.all([PODS, EVENTS].map(remove));
  agones.client.close();
  if (releases.some(({ name }) => name === "agones")) await helm("uninstall", "agones", "-n", AGONES_SYSTEM);
  await kubectl("delete", "pods", "-n", AGONES_SYSTEM, "-l", "app=agones", "--grace-period=0", "--force");
  await kubectl("delete", "persistentvolumeclaims", "--all", "-n", AGONES_SYSTEM, "--wait=false");
  await kubectl("delete", "crd", ...crds().map(({ metadata }) => metadata.name), "--ignore-not-found");
}
