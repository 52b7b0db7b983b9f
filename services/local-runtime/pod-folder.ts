// Each pod has a folder, which holds all that a later runtime needs to adopt it.
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { gameServerSpecSchema, metadataSchema, portSchema } from "../../shared/agones/specs.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { FoundServer } from "../../shared/domain/recovery.ts";
import { PRIVATE_FOLDER, readJson, replaceFile, unlessMissing } from "../../shared/local/files.ts";

const RECORD_FILE = "pod.json";
const SERVER_FILE = "server.json";

/** Only the driver knows what a container's handle holds. */
const handleSchema = z.record(z.string(), z.unknown());
const sidecarPortsSchema = z.object({ grpc: z.int(), http: z.int(), health: z.int() });
export type SidecarPorts = z.infer<typeof sidecarPortsSchema>;

const driverNameSchema = z.enum(["process", "docker"]);
export type DriverName = z.infer<typeof driverNameSchema>;

const recordSchema = z.object({
  uid: z.string(),
  /** Chosen once, so that a change of the settings or of this machine's files loses no pod. */
  driver: driverNameSchema.optional(),
  server: z.object({ key: z.string(), uid: z.string() }),
  /** Such as `7000/UDP`. */
  hostPorts: z.array(z.string()),
  nodeName: z.string().optional(),
  sidecar: handleSchema.optional(),
  sidecarPorts: sidecarPortsSchema.optional(),
  game: handleSchema.optional(),
  /** When the game was started. */
  startedMs: z.int().optional(),
  exit: z.object({ exitCode: z.int(), signal: z.string().optional(), message: z.string().optional() }).optional(),
  failure: z.object({ reason: z.string(), message: z.string() }).optional(),
  /** When the game was asked to stop. */
  terminatingMs: z.int().optional(),
  sidecarTerminatingMs: z.int().optional(),
  /** Whether its server was allocated at some time. */
  hadMatch: z.boolean().optional(),
  /** When its last container was gone. Only its output is of use from then on. */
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

export interface StoredPod {
  folder: PodFolder;
  record: PodRecord;
}

export class PodFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** The folder is named after the server, so that one server can never have two pods. */
  static of(directory: string, { namespace, name, uid }: GameServer): PodFolder {
    const folderName = `${namespace}_${name.slice(0, 100)}_${uid}`.replaceAll("/", "-");
    return new PodFolder(resolve(directory, "pods", folderName));
  }

  /** Every pod under `directory` whose record can be read. */
  static all(directory: string): StoredPod[] {
    const parent = resolve(directory, "pods");
    const pods: StoredPod[] = [];
    for (const name of unlessMissing(() => readdirSync(parent)) ?? []) {
      const folder = new PodFolder(join(parent, name));
      const record = readJson(folder.file(RECORD_FILE), recordSchema);
      if (record) pods.push({ folder, record });
    }
    return pods;
  }

  /** Those of `all` that have not been retired. */
  static inUse(directory: string): StoredPod[] {
    return PodFolder.all(directory).filter(({ record }) => record.retiredMs === undefined);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  writeRecord(record: PodRecord): void {
    mkdirSync(this.path, PRIVATE_FOLDER);
    replaceFile(this.file(RECORD_FILE), JSON.stringify(record));
  }

  /** Keeps a copy of the server, from which a log that has lost the server can adopt it. */
  writeServer({ key, uid, owner, labels, annotations, spec, ports }: GameServer): void {
    const server: FoundServer = { key, uid, owner, metadata: { labels, annotations }, spec, ports };
    replaceFile(this.file(SERVER_FILE), JSON.stringify(server));
  }

  readServer(): FoundServer | undefined {
    return readJson(this.file(SERVER_FILE), serverSchema);
  }

  removeServer(): void {
    rmSync(this.file(SERVER_FILE), { force: true });
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
