// Turns the game container of a manifest into a program, its arguments and its variables.

import type { Container } from "../../shared/agones/specs.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { portVariablesOf } from "../../shared/domain/probe.ts";
import { matchImage, noCommandMessage, podFieldOf } from "../../shared/local/images.ts";
import { UserError } from "../../shared/support/errors.ts";
import { getOwn } from "../../shared/support/records.ts";
import { machinePortOf } from "./rules/scheduler.ts";

/** Linux takes no longer argument or variable. Without a limit, references to references could fill the memory. */
const MAX_EXPANDED_LENGTH = 128 * 1024;

/** The command that stands for each image: a list of words, or a text that is split at spaces. */
export type ImageCommands = Readonly<Record<string, string | string[]>>;

export interface Launch {
  command: string[];
  variables: Record<string, string>;
  workingDir?: string;
}

/** What a game can be told about the pod that it runs in. */
export interface PodEnvironment {
  podUid: string;
  podIp: string;
  nodeName: string;
  hostIp: string;
  sidecarPorts: { grpc: number; http: number };
}

export const gameContainerOf = ({ spec }: GameServer): Container =>
  spec.template.spec.containers.find(({ name }) => name === spec.container) ?? { name: spec.container };

/** Undefined if neither the container nor `images` says what to run. */
export function commandOf({ command, image, args = [] }: Container, images: ImageCommands): string[] | undefined {
  if (command?.length) return [...command, ...args];
  const name = matchImage(Object.keys(images), image);
  const mapped = name === undefined ? undefined : getOwn(images, name);
  if (mapped === undefined) return undefined;
  const words = typeof mapped === "string" ? mapped.trim().split(/\s+/) : mapped;
  return [...words, ...args];
}

/** As in Kubernetes: `$$` is one `$`, and a reference to an unknown variable stays as it is. */
function expand(text: string, variables: ReadonlyMap<string, string>): string {
  let length = text.length;
  return text.replace(/\$\$|\$\(([^$)]*)\)/g, (reference, name: string | undefined) => {
    const value = name === undefined ? "$" : (variables.get(name) ?? reference);
    length += value.length - reference.length;
    if (length > MAX_EXPANDED_LENGTH) throw new UserError("an argument or variable expands to more than 128 KiB");
    return value;
  });
}

/** The value of a `fieldRef`. */
function podFieldValue(path: string, server: GameServer, pod: PodEnvironment): string {
  const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.+)'\]$/.exec(path) ?? [];
  if (map === "labels" || map === "annotations") return getOwn(server.spec.template.metadata?.[map], key) ?? "";
  const fields = {
    "metadata.name": server.name,
    "metadata.namespace": server.namespace,
    "metadata.uid": pod.podUid,
    "spec.nodeName": pod.nodeName,
    "status.podIP": pod.podIp,
    "status.podIPs": pod.podIp,
    "status.hostIP": pod.hostIp,
    "status.hostIPs": pod.hostIp,
  };
  return getOwn(fields, path) ?? "";
}

export function launchOf(server: GameServer, images: ImageCommands, pod: PodEnvironment): Launch {
  const container = gameContainerOf(server);
  const command = commandOf(container, images);
  if (!command) throw new UserError(noCommandMessage(container));
  const port = server.ports?.find((candidate) => (candidate.container ?? container.name) === container.name);
  // These win over the manifest's, which would have every game on the machine use the same ports.
  const overrides = new Map([
    ["AGONES_SDK_GRPC_PORT", String(pod.sidecarPorts.grpc)],
    ["AGONES_SDK_HTTP_PORT", String(pod.sidecarPorts.http)],
    ...portVariablesOf(server, machinePortOf),
  ]);
  if (port) overrides.set("PORT", String(machinePortOf(port)));
  const variables = new Map(overrides);
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    if (overrides.has(name)) continue;
    const fieldPath = podFieldOf(valueFrom);
    // Any other `valueFrom` leaves the variable unset, and `omissions` warns of it.
    if (fieldPath) variables.set(name, podFieldValue(fieldPath, server, pod));
    else if (!valueFrom) variables.set(name, expand(value, variables));
  }
  return {
    command: command.map((word) => expand(word, variables)),
    variables: Object.fromEntries(variables),
    workingDir: container.workingDir || undefined,
  };
}
