// The parts of a pod's template that matter only when its game runs from an image.
import { z } from "zod";
import { quantity, quantityValue } from "../agones/field-schemas.ts";
import type { Container, PodTemplate } from "../agones/specs.ts";

/** A manifest was checked when it was applied. What does not fit here, such as a null, counts as left out. */
const optional = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);

const id = optional(z.int());
const amount = optional(quantity.transform(quantityValue));
const flag = optional(z.boolean());
const names = optional(z.array(z.string()));

const containerSchema = z.object({
  imagePullPolicy: optional(z.enum(["Always", "IfNotPresent", "Never"])),
  stdin: flag,
  tty: flag,
  resources: optional(z.object({ limits: optional(z.object({ cpu: amount, memory: amount })) })),
  volumeMounts: optional(z.array(z.object({ name: z.string(), mountPath: z.string() }))),
  securityContext: optional(
    z.object({
      runAsUser: id,
      runAsGroup: id,
      readOnlyRootFilesystem: flag,
      allowPrivilegeEscalation: flag,
      privileged: flag,
      capabilities: optional(z.object({ add: names, drop: names })),
    }),
  ),
});

const podSchema = z.object({
  hostNetwork: flag,
  imagePullSecrets: optional(z.array(z.unknown())),
  volumes: optional(z.array(z.object({ name: z.string(), emptyDir: optional(z.object({})) }))),
  securityContext: optional(
    z.object({ runAsUser: id, runAsGroup: id, fsGroup: id, supplementalGroups: optional(z.array(z.int())) }),
  ),
});

/** Docker's default set, less NET_RAW, with which a game could read its sidecar's token off their shared network. */
const ALLOWED_CAPABILITIES = [
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
];

export type PullPolicy = "Always" | "IfNotPresent" | "Never";

/** What the template asks of the container `game`, and in `omitted` what it does not get in Docker. */
export function containerSettings({ spec }: PodTemplate, game: Container) {
  const pod = podSchema.parse(spec);
  const container = containerSchema.parse(game);
  const security = container.securityContext;
  const omitted: string[] = [];

  const emptyFolders: string[] = [];
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    if (pod.volumes?.find((volume) => volume.name === name)?.emptyDir) emptyFolders.push(mountPath);
    else omitted.push(`volume ${JSON.stringify(name)} is not mounted: the local runtime has only emptyDir volumes`);
  }
  const addedCapabilities: string[] = [];
  for (const name of security?.capabilities?.add ?? []) {
    if (ALLOWED_CAPABILITIES.includes(name)) addedCapabilities.push(name);
    else omitted.push(`capability ${JSON.stringify(name)} is not added: the local runtime does not grant it`);
  }
  if (security?.privileged) omitted.push("privileged is ignored: the local runtime does not grant it");
  if (pod.hostNetwork) omitted.push("hostNetwork is ignored: in Docker, each pod has a network of its own");
  if (pod.imagePullSecrets?.length) {
    omitted.push("imagePullSecrets is ignored: fetch a private image with `docker pull` first");
  }

  return {
    // Kubernetes would always pull `latest`, and so replace an image that was just built on this machine.
    pullPolicy: container.imagePullPolicy ?? "IfNotPresent",
    cpus: container.resources?.limits?.cpu,
    memoryBytes: container.resources?.limits?.memory,
    user: security?.runAsUser ?? pod.securityContext?.runAsUser,
    group: security?.runAsGroup ?? pod.securityContext?.runAsGroup,
    otherGroups: [pod.securityContext?.fsGroup ?? [], pod.securityContext?.supplementalGroups ?? []].flat(),
    isReadOnly: security?.readOnlyRootFilesystem === true,
    mayGainPrivileges: security?.allowPrivilegeEscalation !== false,
    addedCapabilities,
    droppedCapabilities: [...(security?.capabilities?.drop ?? []), "NET_RAW"],
    hasStdin: container.stdin === true,
    hasTerminal: container.tty === true,
    emptyFolders,
    omitted,
  };
}
