// What a take-over would mean for one cluster: which objects would not be adopted, and which of Matchyard's
// differences from Agones they would meet. The docs list all the differences.
import { X509Certificate } from "node:crypto";
import { withoutAssignedValues } from "../../../../shared/agones/assigned-values.ts";
import { checkManifest, warningsAbout } from "../../../../shared/agones/check-manifest.ts";
import { describeCause } from "../../../../shared/agones/metadata.ts";
import { AUTO_READY_ANNOTATION } from "../../../../shared/agones/names.ts";
import { activeAutoscaler, targetFleetKey } from "../../../../shared/domain/autoscalers.ts";
import { devAddress } from "../../../../shared/domain/game-server.ts";
import { State, type StateView } from "../../../../shared/domain/state.ts";
import { nodeObservation } from "../../../../shared/kube/node-facts.ts";
import { decide } from "../../../../shared/log/decide.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { certificatesIn } from "../../../../shared/service/tls.ts";
import type { ObservedObject } from "../../../kube-resources/rules/import.ts";
import { syncedKind } from "../../../kube-resources/rules/kinds.ts";
import { takeOverObject } from "../../../kube-resources/rules/takeover/adoption.ts";
import type { Cluster } from "./cluster.ts";

interface ClusterDifference {
  difference: string;
  /** The keys or names of what it concerns. */
  objects: string[];
}

/** A set must be adopted before its servers, and they before their fleet. */
const ADOPTION_ORDER = ["gss", "gs", "fleet", "fas", "gsap"];
const adoptionRank = ({ key }: ObservedObject): number => ADOPTION_ORDER.indexOf(syncedKind(key));

/** Runs the take-over's own rule on every object, with a state that exists only in this process. */
export function dryRunAdoption(objects: ObservedObject[]) {
  const state = new State("dry-run");
  const notAdopted: { object: string; cause: string }[] = [];
  for (const observed of objects.toSorted((a, b) => adoptionRank(a) - adoptionRank(b))) {
    const id = observed.key;
    const { commit, result } = decide(state, takeOverObject, { ...observed, version: null }, { id, by: "cli", now: 0 });
    if (result) notAdopted.push({ object: observed.key, cause: result });
    if (!commit) continue;
    const position = state.position + 1;
    foldRecord(state, { format: state.level, log: state.logId, id, position, timeMs: 0, commits: [commit] });
  }
  return { state, notAdopted };
}

const keysOf = (items: { key: string }[]): string[] => items.map(({ key }) => key);
const namesOf = (nodes: Cluster["nodes"]): string[] => nodes.map(({ metadata }) => metadata.name);

function parseCertificates(text: string): X509Certificate[] {
  try {
    return certificatesIn(text).map((pem) => new X509Certificate(pem));
  } catch {
    // The allocator skips a file that it cannot parse, as Agones's does.
    return [];
  }
}

/** The names of the files that hold a client certificate whose issuer is in none of the files. */
function filesWithoutIssuer(files: Record<string, string>): string[] {
  const trusted = Object.values(files).flatMap(parseCertificates);
  const hasIssuer = (certificate: X509Certificate) =>
    certificate.ca || trusted.some(({ publicKey }) => certificate.verify(publicKey));
  return Object.entries(files)
    .filter(([, text]) => !parseCertificates(text).every(hasIssuer))
    .map(([name]) => name);
}

/** The warnings that `apply` would give for the cluster's objects. */
function manifestWarnings({ objects }: Cluster): ClusterDifference[] {
  return objects.flatMap(({ key, object }) => {
    // A fleet's sets and servers would only repeat the fleet's warnings.
    if (object.metadata.ownerReferences?.length) return [];
    const { manifest } = checkManifest(withoutAssignedValues(object), undefined, Infinity);
    if (!manifest) return [];
    return warningsAbout(manifest).map((cause) => ({ difference: describeCause(cause), objects: [key] }));
  });
}

export function findDifferences(state: StateView, cluster: Cluster): ClusterDifference[] {
  const { nodes } = cluster;
  const servers = [...state.all("gs")];
  const fleets = [...state.all("fleet")];
  const cordonedNodes = new Set(namesOf(nodes.filter((node) => nodeObservation(node).unschedulable)));
  const readyServers = servers.filter((server) => server.state === "Ready");
  const devServers = servers.filter((server) => devAddress(server));
  const inactiveAutoscalers = [...state.all("fas")].filter((autoscaler) => {
    const active = activeAutoscaler(state, targetFleetKey(autoscaler));
    return active !== undefined && active !== autoscaler;
  });

  const candidates: ClusterDifference[] = [
    {
      difference:
        "Game pods are made only in gameservers.namespaces, unless gameservers.anyNamespace is set. These need to be there:",
      objects: [...new Set([...fleets, ...servers].map(({ namespace }) => namespace))],
    },
    {
      difference:
        "These keep Agones's sidecar until they are replaced, and hear of an allocation only through their object:",
      objects: keysOf(servers.filter((server) => !devAddress(server) && server.placement)),
    },
    {
      difference:
        "While an autoscaler sets a fleet's size, that is in status.desiredReplicas, and spec.replicas stands still:",
      objects: keysOf(fleets.filter(({ key }) => activeAutoscaler(state, key))),
    },
    {
      difference: "Of two autoscalers on a fleet only the older acts. These would not:",
      objects: keysOf(inactiveAutoscalers),
    },
    {
      difference: "Ready servers on a node that is cordoned or being drained are replaced elsewhere:",
      objects: keysOf(readyServers.filter(({ placement }) => placement && cordonedNodes.has(placement.nodeName))),
    },
    {
      difference: `A dev server that is made again waits for its game to call Ready, unless it has ${AUTO_READY_ANNOTATION}:`,
      objects: keysOf(devServers.filter(({ annotations }) => !Object.hasOwn(annotations, AUTO_READY_ANNOTATION))),
    },
    {
      difference:
        "The game's container gets no liveness probe, and the sidecar has no /gshealthz, which these templates name:",
      objects: keysOf(fleets.filter(({ spec }) => JSON.stringify(spec.template).includes("/gshealthz"))),
    },
    {
      difference:
        "A client certificate is not trusted without the CA that issued it. Add the CA of these to allocator-client-ca:",
      objects: filesWithoutIssuer(cluster.clientCas),
    },
    {
      difference: "Windows nodes are not supported:",
      objects: namesOf(nodes.filter(({ metadata }) => metadata.labels?.["kubernetes.io/os"] === "windows")),
    },
    {
      difference: "GKE Autopilot is not supported:",
      // Only Autopilot's nodes have names with this prefix.
      objects: namesOf(nodes).filter((name) => name.startsWith("gk3-")),
    },
    ...manifestWarnings(cluster),
  ];
  return candidates.filter(({ objects }) => objects.length > 0);
}
