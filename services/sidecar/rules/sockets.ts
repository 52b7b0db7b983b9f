// Finds the sockets that listen on a port, in the tables that Linux and macOS print.

export interface Listener {
  transport: "TCP" | "UDP";
  /** `0.0.0.0` and `::` mean every address. */
  address: string;
}

/** Linux's numbers for LISTEN, and for a UDP socket that is connected to no peer. */
const LISTENING_STATES = { TCP: "0A", UDP: "07" };

/** An IPv4 address in IPv6's form is given as IPv4, which gamedig needs for UDP. */
function addressOfHex(hex: string): string {
  const bytes = Buffer.from(hex, "hex").swap32();
  const groups = bytes.toString("hex").match(/.{4}/g) ?? [];
  if (bytes.length === 4 || bytes.toString("hex").startsWith(`${"0".repeat(20)}ffff`)) {
    return bytes.subarray(-4).join(".");
  }
  return new URL(`http://[${groups.join(":")}]`).hostname.slice(1, -1);
}

/** For a file such as /proc/net/udp6, from a little-endian machine. */
export function listenersInProc(table: string, transport: Listener["transport"], port: number): Listener[] {
  const hexPort = port.toString(16).toUpperCase().padStart(4, "0");
  const row = new RegExp(`^ *\\d+: ([0-9A-F]+):${hexPort} \\S+ ${LISTENING_STATES[transport]} `, "gm");
  return [...table.matchAll(row)].map(([, hex = ""]) => ({ transport, address: addressOfHex(hex) }));
}

/** For the output of macOS's `netstat -anl`. A socket that listens has no peer. */
export function listenersInNetstat(output: string, port: number): Listener[] {
  const row = new RegExp(`^(tcp|udp)(4|6|46) +\\d+ +\\d+ +(\\S+)\\.${port} +\\*\\.\\* *(?:LISTEN)? *$`, "gm");
  return [...output.matchAll(row)].map(([, transport, family, address = ""]) => {
    const everyAddress = family === "4" ? "0.0.0.0" : "::";
    return { transport: transport === "tcp" ? "TCP" : "UDP", address: address === "*" ? everyAddress : address };
  });
}

/** Where a query can reach these sockets, IPv4 first. The tables do not show whether `::` takes IPv4 too. */
export function addressesToQuery(listeners: readonly Listener[]): string[] {
  const addresses = listeners.flatMap(({ address }) => {
    if (address === "::") return ["127.0.0.1", "::1"];
    return address === "0.0.0.0" ? "127.0.0.1" : address;
  });
  return [...new Set(addresses)].sort((a, b) => Number(a.includes(":")) - Number(b.includes(":")));
}
