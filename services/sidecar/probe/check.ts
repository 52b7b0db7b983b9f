// One look at the game, by whichever probe its server has.
import { PORT_PROBE, TEEWORLDS_PROBE } from "../../../shared/agones/names.ts";
import type { Probe } from "../../../shared/domain/probe.ts";
import type { PlayerCount } from "../rules/occupancy.ts";
import { addressesToQuery } from "../rules/sockets.ts";
import type { Query } from "./query.ts";
import { listenersOn } from "./sockets.ts";

export type CheckResult = { failure: string } | { players?: PlayerCount };

/** It rejects only if the sidecar could not look, which says nothing about the game. */
export type Check = () => Promise<CheckResult>;

/** Only the declared transport counts: a cluster forwards no other, and locally the other may be another program's. */
function portCheck(port: number, transport: Probe["transport"]): Check {
  const listens = async (by: "TCP" | "UDP") => (await listenersOn(port, by)).length > 0;
  const [first, other] = transport === "TCP" ? (["TCP", "UDP"] as const) : (["UDP", "TCP"] as const);
  return async (): Promise<CheckResult> => {
    if (await listens(first)) return {};
    const failure = `nothing listens on port ${port}/${transport}`;
    if (!(await listens(other))) return { failure };
    if (transport === "TCPUDP") return {};
    return { failure: `${failure}; if the game uses ${other}, give its port "protocol: ${other}"` };
  };
}

/** A query goes only to an address at which something listens. That address is then kept for as long as it answers. */
function queryCheck(port: number, protocol: string, query: Query): Check {
  let lastAddress: string | undefined;
  const ask = async (address: string) => {
    const players = await query(address, port).catch(() => undefined);
    lastAddress = players && address;
    return players;
  };
  const findAddresses = async () =>
    addressesToQuery([...(await listenersOn(port, "UDP")), ...(await listenersOn(port, "TCP"))]);
  return async () => {
    const addresses = lastAddress ? [lastAddress] : await findAddresses();
    for (const address of addresses) {
      const players = await ask(address);
      if (players) return { players };
    }
    if (addresses.length === 0) return { failure: `nothing listens on port ${port}` };
    return { failure: `port ${port} does not answer queries of the protocol ${protocol}` };
  };
}

export async function loadCheck({ protocol, transport }: Probe, port: number): Promise<Check> {
  if (protocol === PORT_PROBE) return portCheck(port, transport);
  if (protocol === TEEWORLDS_PROBE) return queryCheck(port, protocol, (await import("./teeworlds.ts")).teeworldsQuery);
  return queryCheck(port, protocol, (await import("./gamedig.ts")).gamedigQuery(protocol));
}
