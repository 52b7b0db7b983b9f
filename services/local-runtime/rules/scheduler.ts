// Chooses a node for a pod. All nodes are this one machine, so they share its ports.
import type { Port, Scheduling } from "../../../shared/agones/specs.ts";
import { compareText } from "../../../shared/support/records.ts";

/** A pod that has a node and whose game runs, or is about to. */
export interface ScheduledPod {
  server: string;
  nodeName: string;
  hostPorts: readonly string[];
}

export type ScheduleResult = { nodeName: string } | { unschedulable: string };

/** There is no network between a game and this machine, so even a port with the policy None is one of its ports. */
export const machinePortOf = (port: Port): number | undefined =>
  port.portPolicy === "None" ? port.containerPort : port.hostPort;

/** The ports of this machine that a pod takes, such as `7000/UDP`. */
export const hostPortsOf = (ports: readonly Port[]): string[] =>
  ports.flatMap((port) => {
    const number = machinePortOf(port);
    const protocols = port.protocol === "TCPUDP" ? ["TCP", "UDP"] : [port.protocol];
    return number ? protocols.map((protocol) => `${number}/${protocol}`) : [];
  });

/** Puts `node-2` before `node-10`. */
const byNodeNumber = (a: string, b: string): number => a.length - b.length || compareText(a, b);

export function schedule(
  pod: { scheduling: Scheduling; hostPorts: readonly string[] },
  nodeNames: readonly string[],
  scheduled: readonly ScheduledPod[],
): ScheduleResult {
  for (const port of pod.hostPorts) {
    const holder = scheduled.find(({ hostPorts }) => hostPorts.includes(port));
    if (holder) {
      return { unschedulable: `port ${port} is held by ${holder.server}, and local nodes share this machine's ports` };
    }
  }
  const podCounts = new Map<string, number>();
  for (const { nodeName } of scheduled) podCounts.set(nodeName, (podCounts.get(nodeName) ?? 0) + 1);
  const emptiestFirst = (a: string, b: string) => (podCounts.get(a) ?? 0) - (podCounts.get(b) ?? 0);
  const fullestFirst = (a: string, b: string) => emptiestFirst(b, a);
  const byLoad = pod.scheduling === "Packed" ? fullestFirst : emptiestFirst;
  const [nodeName] = nodeNames.toSorted((a, b) => byLoad(a, b) || byNodeNumber(a, b));
  return nodeName === undefined ? { unschedulable: "no local node takes pods" } : { nodeName };
}
