// Three hosts for NATS on a bridge, and a firewall between any two addresses. Only for `testInOwnNetwork`.
import { execFileSync } from "node:child_process";

const NATS_PORT = 4222;
/** Where a client comes from if it is given the servers' own addresses. */
const BRIDGE = "10.0.0.1";

const run = ([program, ...args], input) => execFileSync(program, args, { input, encoding: "utf8" });
const ip = (words, enter = []) => run([...enter, "ip", ...words.split(" ")]);
const nft = (rules, enter = []) => run([...enter, "nft", "-f", "-"], rules);
const setOf = (addresses) => `{ ${[...new Set(addresses)].join(", ")} }`;

function addHost(name, address) {
  const enter = ["nsenter", `--net=/run/netns/${name}`];
  ip(`netns add ${name}`);
  ip(`link add ${name} master hub up type veth peer name eth0 netns ${name}`);
  for (const words of [`address add ${address}/24 dev eth0`, "link set eth0 up", "link set lo up"]) ip(words, enter);
  return { address, port: NATS_PORT, route: 6222, enter };
}

export function startNetwork() {
  ip("link add hub up type bridge");
  ip(`address add ${BRIDGE}/24 dev hub`);
  const hosts = Object.fromEntries([1, 2, 3].map((n) => [`n${n}`, addHost(`n${n}`, `10.0.0.1${n}`)]));
  const servers = Object.values(hosts).map(({ address }) => address);
  const everywhere = [[], ...Object.values(hosts).map(({ enter }) => enter)];
  const choices = servers.map((address, index) => `${index} : ${address}`);
  nft(`table ip balancer {
    chain out {
      type nat hook output priority -100
      ip daddr 10.0.1.0/24 dnat to numgen random mod ${servers.length} map ${setOf(choices)}
    }
  }`);
  let clients = 0;

  /** At the receiver, since a sender's kernel is told of what its own firewall drops. */
  function filter(...rules) {
    const table = `table ip faults { chain in { type filter hook input priority 0; ${rules.join("\n")}\n }\n }`;
    for (const enter of everywhere) nft(`table ip faults\ndelete table ip faults\n${table}`, enter);
  }

  /** The sockets to NATS that the kernel holds here, in any state but the last. */
  const clientSockets = () =>
    run(["ss", "-Htnp", "exclude", "time-wait", "dport", NATS_PORT])
      .split("\n")
      .filter(Boolean)
      .map((line) => ({ from: line.split(/\s+/)[3], pid: Number(/pid=(\d+)/.exec(line)?.[1]) }));

  const socketsAt = (name) =>
    run([...hosts[name].enter, "ss", "-Htn", "state", "established", "sport", NATS_PORT])
      .split("\n")
      .filter(Boolean)
      .map((line) => line.trim().split(/\s+/).at(-1));

  return {
    hosts,
    servers,
    /** A client that is given all three URLs. */
    direct: { address: BRIDGE, url: servers.map((address) => `nats://${address}:${NATS_PORT}`).join(",") },
    /** A client with an address of its own, given one URL that leads to any server, as a Kubernetes Service does. */
    balanced() {
      const number = 100 + clients++;
      const address = `10.0.0.${number}`;
      ip(`address add ${address}/32 dev hub`);
      ip(`route add 10.0.1.${number} dev hub src ${address}`);
      return { address, url: `nats://10.0.1.${number}:${NATS_PORT}` };
    },
    /** Drops every packet between two lists of addresses, until the next change. */
    cut: (some, others) =>
      filter(
        `ip saddr ${setOf(some)} ip daddr ${setOf(others)} drop`,
        `ip saddr ${setOf(others)} ip daddr ${setOf(some)} drop`,
      ),
    /** Hangs up on clients at the other servers, until the next change. */
    admitOnlyAt: (name, addresses) =>
      filter(
        `ip saddr ${setOf(addresses)} ip daddr != ${hosts[name].address} tcp dport ${NATS_PORT} reject with tcp reset`,
      ),
    heal: () => filter(),
    clientSockets,
    /** The far end of each client connection that this server holds. */
    socketsAt,
    /** For each client connection that both ends know, its process and its server. */
    attachments() {
      const pids = new Map(clientSockets().map(({ from, pid }) => [from, pid]));
      return Object.keys(hosts).flatMap((server) => socketsAt(server).map((from) => ({ server, pid: pids.get(from) })));
    },
  };
}
