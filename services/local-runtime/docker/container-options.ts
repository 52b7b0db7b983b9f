// Turns a GameServer into the options of its two containers. The sidecar's holds the pod's network and its published
// ports, and the game's joins that network, so the two share localhost and nothing else.
import type { ContainerCreateOptions } from "dockerode";
import type { Port } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { SIDECAR_NODE_FLAGS } from "../../../shared/domain/sidecar-launch.ts";
import { containerSettings } from "../../../shared/local/container-settings.ts";
import { gameContainerOf, launchOf, type PodEnvironment } from "../launch.ts";
import type { SidecarPorts } from "../pod-folder.ts";
import { machinePortOf } from "../rules/scheduler.ts";
import { portFlags, serverVariables } from "../sidecar.ts";

export const TOKEN_VARIABLE = "POD_TOKEN";
export const TUNNEL_PORT_VARIABLE = "POD_TUNNEL_PORT";

const FIRST_OWN_PORT = 19_358;
const MAX_HOSTNAME_LENGTH = 63;
const CPU_PERIOD_MICROSECONDS = 100_000;
const MIN_CPU_QUOTA_MICROSECONDS = 1_000;
/** Whatever the engine's default is, it must give back all the output, so it may neither send it away nor rotate it. */
const LOG_CONFIG = { Type: "json-file", Config: { "max-size": "1024g", "max-file": "1" } };

/**
 * The game would lose its network with this container, so a sidecar that crashes is restarted inside it. One that
 * never got as far as listening ends the container.
 */
const KEEP_RUNNING = [
  "trap 'stopping=1; kill $child' TERM",
  'until [ "$stopping" ]; do',
  '  "$@" & child=$!',
  "  wait $child",
  '  [ -e "$POD_STARTED_FILE" ] || exit 1',
  '  [ "$stopping" ] || sleep 1',
  "done",
  "wait",
].join("\n");

const toEnv = (variables: Record<string, string>): string[] =>
  Object.entries(variables).map(([name, value]) => `${name}=${value}`);

const protocolsOf = ({ protocol }: Port): string[] =>
  protocol === "TCPUDP" ? ["tcp", "udp"] : [protocol.toLowerCase()];

/** The ports that the sidecar's container listens on inside the pod. */
export function ownPortsOf({ spec, ports = [] }: GameServer): SidecarPorts & { tunnel: number } {
  const { grpcPort: grpc, httpPort: http } = spec.sdkServer;
  const taken = new Set([grpc, http, ...ports.map(({ containerPort }) => containerPort)]);
  let health = FIRST_OWN_PORT;
  while (taken.has(health) || taken.has(health + 1)) health++;
  return { grpc, http, health, tunnel: health + 1 };
}

export interface SidecarContainer {
  image: string;
  program: string;
  token: string;
  gatewayUrl: string;
  /** The address of this machine on which the game's ports are published. */
  publishAddress: string;
}

export function sidecarOptions(server: GameServer, sidecar: SidecarContainer): ContainerCreateOptions {
  const ownPorts = ownPortsOf(server);
  const bindings: Record<string, { HostIp: string; HostPort: string }[]> = {
    [`${ownPorts.tunnel}/tcp`]: [{ HostIp: "127.0.0.1", HostPort: "" }],
  };
  for (const port of server.ports ?? []) {
    const hostPort = machinePortOf(port);
    if (!hostPort) continue;
    for (const protocol of protocolsOf(port)) {
      const key = `${port.containerPort ?? hostPort}/${protocol}`;
      bindings[key] = [...(bindings[key] ?? []), { HostIp: sidecar.publishAddress, HostPort: String(hostPort) }];
    }
  }
  return {
    Image: sidecar.image,
    Hostname: server.name.slice(0, MAX_HOSTNAME_LENGTH),
    Entrypoint: ["sh", "-c", KEEP_RUNNING, "sh"],
    Cmd: ["node", ...SIDECAR_NODE_FLAGS, sidecar.program, ...portFlags(ownPorts)],
    Env: toEnv({
      ...serverVariables(server),
      MATCHYARD_TOKEN_FILE: "/tmp/token",
      MATCHYARD_SIDECAR_DIRECTORY: "/tmp/sidecar",
      // A probe then looks for the game on its containerPort.
      MATCHYARD_SIDECAR_NETWORK: "container",
      [TOKEN_VARIABLE]: sidecar.token,
      [TUNNEL_PORT_VARIABLE]: String(ownPorts.tunnel),
      POD_GATEWAY_PATH: new URL(sidecar.gatewayUrl).pathname,
      POD_STARTED_FILE: "/tmp/started",
    }),
    User: "1000:1000",
    ExposedPorts: Object.fromEntries(Object.keys(bindings).map((key) => [key, {}])),
    HostConfig: {
      PortBindings: bindings,
      ReadonlyRootfs: true,
      Tmpfs: { "/tmp": "mode=1777" },
      CapDrop: ["ALL"],
      SecurityOpt: ["no-new-privileges"],
      LogConfig: LOG_CONFIG,
    },
  };
}

export function gameOptions(server: GameServer, pod: PodEnvironment, sidecarId: string): ContainerCreateOptions {
  const container = gameContainerOf(server);
  const { image = "", command = [] } = container;
  const wanted = containerSettings(server.spec.template, container);
  // The game listens on its containerPort, and the image adds no words of ours to the command.
  const ports = server.ports?.map((port) => ({ ...port, hostPort: port.containerPort }));
  const launch = launchOf({ ...server, ports }, { [image]: [] }, pod);
  const memoryBytes = Math.ceil(wanted.memoryBytes ?? 0);
  // Some engines give a mount the mode of the folder that it covers, and then only its owner can write to it.
  const emptyFolderOptions = `exec,mode=1777,uid=${wanted.user ?? 0}`;
  const cpuLimit = wanted.cpus && {
    CpuPeriod: CPU_PERIOD_MICROSECONDS,
    // Unlike `NanoCpus`, a quota may be more than this machine has, as a production manifest's often is.
    CpuQuota: Math.max(Math.round(wanted.cpus * CPU_PERIOD_MICROSECONDS), MIN_CPU_QUOTA_MICROSECONDS),
  };
  return {
    Image: image,
    // An empty list would clear the image's own entry point.
    Entrypoint: command.length > 0 ? launch.command.slice(0, command.length) : undefined,
    Cmd: launch.command.slice(command.length),
    Env: toEnv(launch.variables),
    WorkingDir: launch.workingDir,
    User: wanted.user === undefined ? undefined : [wanted.user, wanted.group ?? []].flat().join(":"),
    OpenStdin: wanted.hasStdin,
    Tty: wanted.hasTerminal,
    // Kubernetes does not run an image's health check either.
    Healthcheck: { Test: ["NONE"] },
    HostConfig: {
      NetworkMode: `container:${sidecarId}`,
      ...cpuLimit,
      Memory: memoryBytes,
      // The same number means no swap, as on a Kubernetes node.
      MemorySwap: memoryBytes,
      GroupAdd: wanted.otherGroups.map(String),
      ReadonlyRootfs: wanted.isReadOnly,
      Tmpfs: Object.fromEntries(wanted.emptyFolders.map((path) => [path, emptyFolderOptions])),
      CapAdd: wanted.addedCapabilities,
      CapDrop: wanted.droppedCapabilities,
      SecurityOpt: wanted.mayGainPrivileges ? [] : ["no-new-privileges"],
      LogConfig: LOG_CONFIG,
    },
  };
}
