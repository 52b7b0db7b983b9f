// Turns a game container into a program, its arguments and its variables.

import type { Container } from "../../shared/agones/specs.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { matchImage, noCommandMessage, podFieldOf } from "../../shared/local/images.ts";
import { UserError } from "../../shared/support/errors.ts";
import { own } from "../../shared/support/records.ts";
import { numberOnMachine } from "./rules/scheduler.ts";

export const POD_IP = "127.0.0.1";
/** Linux takes no longer argument or variable. Without a limit, references to references could fill the memory. */
const MAX_EXPANDED_LENGTH = 128 * 1024;

export type Images = Readonly<Record<string, string | string[]>>;

export interface Launch {
  command: string[];
  variables: Record<string, string>;
  workingDir?: string;
}

export interface Surroundings {
  podUid: string;
  nodeName: string;
  hostIp: string;
  sidecarPorts: { grpc: number; http: number };
}

export const gameContainerOf = ({ spec }: GameServer): Container =>
  spec.template.spec.containers.find(({ name }) => name === spec.container) ?? { name: spec.container };

/** Undefined if neither the container nor `images` says what to run. */
export function commandOf({ command, image, args = [] }: Container, images: Images): string[] | undefined {
  if (command?.length) return [...command, ...args];
  const name = matchImage(Object.keys(images), image);
  const mapped = name === undefined ? undefined : own(images, name);
  if (mapped === undefined) return undefined;
  return [...(typeof mapped === "string" ? mapped.trim().split(/\s+/) : mapped), ...args];
}

/** As in Kubernetes: `$$` is one `$`, and a reference to an unknown variable stays as it is. */
export function expand(text: string, variables: ReadonlyMap<string, string>): string {
  let length = text.length;
  return text.replace(/\$\$|\$\(([^$)]*)\)/g, (reference, name: string | undefined) => {
    const value = name === undefined ? "$" : (variables.get(name) ?? reference);
    length += value.length - reference.length;
    if (length > MAX_EXPANDED_LENGTH) throw new UserError("an argument or variable expands to more than 128 KiB");
    return value;
  });
}

function podField(path: string, server: GameServer, { podUid, nodeName, hostIp }: Surroundings): string {
  const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.+)'\]$/.exec(path) ?? [];
  if (map === "labels" || map === "annotations") return own(server.spec.template.metadata?.[map], key) ?? "";
  const fields = {
    "metadata.name": server.name,
    "metadata.namespace": server.namespace,
    "metadata.uid": podUid,
    "spec.nodeName": nodeName,
    "status.podIP": POD_IP,
    "status.podIPs": POD_IP,
    "status.hostIP": hostIp,
    "status.hostIPs": hostIp,
  };
  return own(fields, path) ?? "";
}

export function launchOf(server: GameServer, images: Images, surroundings: Surroundings): Launch {
  const container = gameContainerOf(server);
  const command = commandOf(container, images);
  if (!command) throw new UserError(noCommandMessage(container));
  const port = server.ports?.find((candidate) => (candidate.container ?? container.name) === container.name);
  // These win over the manifest's, which would have every game on the machine use the same ports.
  const fixed = new Map([
    ["AGONES_SDK_GRPC_PORT", String(surroundings.sidecarPorts.grpc)],
    ["AGONES_SDK_HTTP_PORT", String(surroundings.sidecarPorts.http)],
  ]);
  if (port) fixed.set("PORT", String(numberOnMachine(port)));
  const variables = new Map(fixed);
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const path = podFieldOf(valueFrom);
    if (fixed.has(name) || (valueFrom && !path)) continue;
    variables.set(name, path ? podField(path, server, surroundings) : expand(value, variables));
  }
  return {
    command: command.map((word) => expand(word, variables)),
    variables: Object.fromEntries(variables),
    workingDir: container.workingDir || undefined,
  };
}
