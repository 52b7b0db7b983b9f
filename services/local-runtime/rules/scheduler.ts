import type { Port, Scheduling } from "../../../shared/agones/specs.ts";
import { compareText } from "../../../shared/support/records.ts";

/** A pod that has a node and whose game runs, or is about to. */
export interface Tenant {
  server: string;
  nodeName: string;
  hostPorts: readonly string[];
}

export type Scheduled = { nodeName: string } | { unschedulable: string };

/** There is no network between a game and this machine, so even a port with the policy None is one of its ports. */
export const numberOnMachine = (port: Port): number | undefined =>
  port.portPolicy === "None" ? port.containerPort : port.hostPort;

export const hostPortsOf = (ports: readonly Port[]): string[] =>
  ports.flatMap((port) => {
    const number = numberOnMachine(port);
    const protocols = port.protocol === "TCPUDP" ? ["TCP", "UDP"] : [port.protocol];
    return number ? protocols.map((protocol) => `${number}/${protocol}`) : [];
  });

export function schedule(
  pod: { scheduling: Scheduling; hostPorts: readonly string[] },
  nodeNames: readonly string[],
  tenants: readonly Tenant[],
): Scheduled {
  for (const port of pod.hostPorts) {
    const holder = tenants.find(({ hostPorts }) => hostPorts.includes(port));
    if (holder) {
      return { unschedulable: `port ${port} is held by ${holder.server}, and local nodes share this machine's ports` };
    }
  }
  const loads = new Map<string, number>();
  for (const { nodeName } of tenants) loads.set(nodeName, (loads.get(nodeName) ?? 0) + 1);
  const rank = (name: string) => (loads.get(name) ?? 0) * (pod.scheduling === "Packed" ? -1 : 1);
  const [nodeName] = nodeNames.toSorted((a, b) => rank(a) - rank(b) || a.length - b.length || compareText(a, b));
  return nodeName === undefined ? { unschedulable: "no local node takes pods" } : { nodeName };
}
