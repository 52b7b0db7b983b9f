// Each pod has a folder, which holds all that a later runtime needs to take it over.
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { gameServerSpecSchema, metadataSchema, portSchema } from "../../shared/agones/specs.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { FoundServer } from "../../shared/domain/recovery.ts";
import { PRIVATE_FOLDER, readJson, readText, replaceFile, unlessMissing } from "./files.ts";
import { markOf, ProcessGroup, type Role } from "./process-group.ts";

// A signal to group 0 or 1 would reach far more than a pod.
const identitySchema = z.object({ pid: z.int().min(2), started: z.string() });
const sidecarPortsSchema = z.object({ grpc: z.int(), http: z.int(), health: z.int() });
export type SidecarPorts = z.infer<typeof sidecarPortsSchema>;

const recordSchema = z.object({
  uid: z.string(),
  server: z.object({ key: z.string(), uid: z.string() }),
  /** Such as `7000/UDP`. */
  hostPorts: z.array(z.string()),
  nodeName: z.string().optional(),
  sidecar: identitySchema.optional(),
  sidecarPorts: sidecarPortsSchema.optional(),
  game: identitySchema.optional(),
  startedMs: z.int().optional(),
  exit: z.object({ exitCode: z.int(), signal: z.string().optional(), message: z.string().optional() }).optional(),
  failure: z.object({ reason: z.string(), message: z.string() }).optional(),
  /** When the game was sent SIGTERM. */
  terminatingMs: z.int().optional(),
  sidecarTerminatingMs: z.int().optional(),
  /** Its server was allocated at some time. */
  hadMatch: z.boolean().optional(),
  /** When its last process was gone. Only its output is of use from then on. */
  retiredMs: z.int().optional(),
});
export type PodRecord = z.infer<typeof recordSchema>;

const serverSchema = z.object({
  key: z.string(),
  uid: z.string(),
  owner: z.object({ key: z.string(), uid: z.string() }).optional(),
  metadata: metadataSchema,
  spec: gameServerSpecSchema,
  ports: z.array(portSchema).optional(),
});

type PodFile = "pod.json" | "server.json" | "token" | "status" | "sidecar" | `${Role}.log`;

export class PodFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** Named after the server, so that one server can never have two. */
  static of(directory: string, { namespace, name, uid }: GameServer): PodFolder {
    return new PodFolder(resolve(directory, "pods", `${namespace}_${name.slice(0, 100)}_${uid}`.replaceAll("/", "-")));
  }

  static all(directory: string): { folder: PodFolder; record: PodRecord }[] {
    const pods = resolve(directory, "pods");
    return (unlessMissing(() => readdirSync(pods)) ?? []).flatMap((name) => {
      const folder = new PodFolder(join(pods, name));
      const record = readJson(folder.file("pod.json"), recordSchema);
      return record ? { folder, record } : [];
    });
  }

  file(name: PodFile): string {
    return join(this.path, name);
  }

  write(record: PodRecord): void {
    mkdirSync(this.path, PRIVATE_FOLDER);
    replaceFile(this.file("pod.json"), JSON.stringify(record));
  }

  /** For a log that has lost the server. */
  keepServer({ key, uid, owner, labels, annotations, spec, ports }: GameServer): void {
    const server: FoundServer = { key, uid, owner, metadata: { labels, annotations }, spec, ports };
    replaceFile(this.file("server.json"), JSON.stringify(server));
  }

  get server(): FoundServer | undefined {
    return readJson(this.file("server.json"), serverSchema);
  }

  /** The wrapper makes the file before it runs the game. */
  get gameHasRun(): boolean {
    return existsSync(this.file("status"));
  }

  get exitStatus(): number | undefined {
    const text = readText(this.file("status")) ?? "";
    return /^\d+\n$/.test(text) ? Number(text) : undefined;
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}

export function groupOf(record: PodRecord, role: Role): ProcessGroup | undefined {
  const leader = record[role];
  return leader && new ProcessGroup(leader, markOf(record.uid, role));
}
