// The differences from Agones that a cluster's own objects would meet. docs/differences.md has them all.
import { X509Certificate } from "node:crypto";
import { checkManifest } from "../../../../shared/agones/check-manifest.ts";
import { withoutAssignedValues } from "../../../../shared/agones/exported.ts";
import { describeCause } from "../../../../shared/agones/metadata.ts";
import { AUTO_READY_ANNOTATION } from "../../../../shared/agones/names.ts";
import { warningsAbout } from "../../../../shared/agones/warnings.ts";
import { activeAutoscaler, targetOf } from "../../../../shared/domain/autoscalers.ts";
import { devAddress } from "../../../../shared/domain/game-server.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { nodeObservation } from "../../../../shared/kube/node-facts.ts";
import { certificatesIn } from "../../../../shared/service/tls.ts";
import type { Cluster } from "./cluster.ts";

const keysOf = (items: { key: string }[]): string[] => items.map(({ key }) => key);

function certificatesOf(text: string): X509Certificate[] {
  try {
    return certificatesIn(text).map((pem) => new X509Certificate(pem));
  } catch {
    // The allocator skips such a file, as Agones's does.
    return [];
  }
}

function withoutIssuer(files: Record<string, string>): string[] {
  const trusted = Object.values(files).flatMap(certificatesOf);
  const isVouchedFor = (one: X509Certificate) => one.ca || trusted.some(({ publicKey }) => one.verify(publicKey));
  return Object.entries(files).flatMap(([name, text]) => (certificatesOf(text).every(isVouchedFor) ? [] : name));
}

function warningsIn({ objects }: Cluster): [string, string[]][] {
  return objects.flatMap(({ key, object }) => {
    // What a fleet makes would only repeat its warnings.
    if (object.metadata.ownerReferences?.length) return [];
    const { manifest } = checkManifest(withoutAssignedValues(object), undefined, Infinity);
    return (manifest ? warningsAbout(manifest) : []).map((cause): [string, string[]] => [describeCause(cause), [key]]);
  });
}

export function differencesIn(state: StateView, cluster: Cluster): { difference: string; objects: string[] }[] {
  const servers = [...state.all("gs")];
  const fleets = [...state.all("fleet")];
  const autoscalers = [...state.all("fas")];
  const nodesWhere = (test: (node: Cluster["nodes"][number]) => unknown) =>
    cluster.nodes.filter(test).map(({ metadata }) => metadata.name);
  const cordoned = new Set(nodesWhere((node) => nodeObservation(node).unschedulable));
  const found: [string, string[]][] = [
    [
      "Game pods are made only in gameservers.namespaces, unless gameservers.anyNamespace is set. These need to be there:",
      [...new Set([...fleets, ...servers].map(({ namespace }) => namespace))],
    ],
    [
      "These keep Agones's sidecar until they are replaced, and hear of an allocation only through their object:",
      keysOf(servers.filter((server) => !devAddress(server) && server.placement)),
    ],
    [
      "While an autoscaler sets a fleet's size, that is in status.desiredReplicas, and spec.replicas stands still:",
      keysOf(fleets.filter(({ key }) => activeAutoscaler(state, key))),
    ],
    [
      "Of two autoscalers on a fleet only the older acts. These would not:",
      keysOf(autoscalers.filter((one) => (activeAutoscaler(state, targetOf(one)) ?? one) !== one)),
    ],
    [
      "Ready servers on a node that is cordoned or being drained are replaced elsewhere:",
      keysOf(servers.filter(({ state, placement }) => state === "Ready" && cordoned.has(placement?.nodeName ?? ""))),
    ],
    [
      `A dev server that is made again waits for its game to call Ready, unless it has ${AUTO_READY_ANNOTATION}:`,
      keysOf(
        servers.filter((server) => devAddress(server) && !Object.hasOwn(server.annotations, AUTO_READY_ANNOTATION)),
      ),
    ],
    [
      "The game's container gets no liveness probe, and the sidecar has no /gshealthz, which these templates name:",
      keysOf(fleets.filter(({ spec }) => JSON.stringify(spec.template).includes("/gshealthz"))),
    ],
    [
      "A client certificate is not trusted without the CA that issued it. Add the CA of these to allocator-client-ca:",
      withoutIssuer(cluster.clientCas),
    ],
    [
      "Windows nodes are not supported:",
      nodesWhere(({ metadata }) => metadata.labels?.["kubernetes.io/os"] === "windows"),
    ],
    // Autopilot's nodes have names of their own.
    ["GKE Autopilot is not supported:", nodesWhere(({ metadata }) => metadata.name.startsWith("gk3-"))],
    ...warningsIn(cluster),
  ];
  return found.flatMap(([difference, objects]) => (objects.length > 0 ? { difference, objects } : []));
}
