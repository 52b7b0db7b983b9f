import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { addressSchema } from "../../shared/domain/entities.ts";
import { serversByNode } from "../../shared/domain/indexes.ts";
import { type NodeObservation, observeNode, observeNodeGone } from "../../shared/domain/observe.ts";
import { type Drill, DrillError } from "../../shared/local/drills.ts";
import type { CallOptions } from "../../shared/log/writer.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { PRIVATE_FOLDER, readJson, replaceFile } from "./files.ts";

const storedSchema = z.object({
  uid: z.string(),
  version: z.string().regex(/^\d+$/),
  addresses: z.array(addressSchema),
});
type Stored = z.infer<typeof storedSchema>;

const numberOf = (name: string): number => Number(/^node-([1-9]\d*)$/.exec(name)?.[1]);

const newNode = (name: string): Stored => ({
  uid: randomUUID(),
  version: "0",
  addresses: [
    { type: "ExternalIP", address: "127.0.0.1" },
    { type: "InternalIP", address: `127.0.1.${numberOf(name)}` },
    { type: "Hostname", address: name },
  ],
});

/** The pretended machines, each a file. */
export class Nodes {
  /** Those that take new pods. */
  readonly schedulable: readonly string[];
  readonly #context: ServiceContext;
  readonly #folder: string;
  readonly #names: Set<string>;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#folder = join(context.settings["local.directory"], "nodes");
    this.schedulable = Array.from({ length: context.settings["local.nodes"] }, (_, index) => `node-${index + 1}`);
    mkdirSync(this.#folder, PRIVATE_FOLDER);
    const stored = readdirSync(this.#folder).map((file) => file.replace(/\.json$/, ""));
    this.#names = new Set([...this.schedulable, ...stored.filter(numberOf)]);
  }

  /** The node as it is now. If its file is lost or out of date the log restores it, so that no match seems to move. */
  read(name: string): NodeObservation {
    const logged = this.#context.reader.state.nodeNamed(name);
    let node = readJson(this.#fileOf(name), storedSchema);
    // Unlike Kubernetes's, these versions count on from one UID to the next, so a lower one means an old file.
    if (!node || (logged && BigInt(logged.version) > BigInt(node.version))) {
      node = this.#store(name, logged ?? newNode(name));
    }
    return { name, ...node, ready: true, unschedulable: !this.schedulable.includes(name), deleting: false };
  }

  /** Logs every node. One beyond `local.nodes` is removed, unless it still has pods. */
  async register(options: CallOptions): Promise<void> {
    const { reader, writer } = this.#context;
    const registering = [...this.#names].map(async (name) => {
      const node = this.read(name);
      if (!node.unschedulable || reader.state.index(serversByNode).of(name).size > 0) {
        this.#store(name, node);
        await this.report(name, options);
        return;
      }
      await writer.commit(observeNodeGone, node, options);
      this.#names.delete(name);
      rmSync(this.#fileOf(name), { force: true });
    });
    await Promise.all(registering);
  }

  async report(name: string, options: CallOptions): Promise<number> {
    return (await this.#context.writer.commit(observeNode, this.read(name), options)).position;
  }

  change(drill: Drill): void {
    if (!this.#names.has(drill.node)) {
      const known = [...this.#names].join(", ");
      throw new DrillError(
        "unknown-node",
        `there is no local node ${JSON.stringify(drill.node)}; choose from ${known}`,
      );
    }
    const change = drill.type === "address" ? { addresses: drill.addresses } : { uid: randomUUID() };
    this.#store(drill.node, { ...this.read(drill.node), ...change });
  }

  #store(name: string, { uid, version, addresses }: Stored): Stored {
    const node = { uid, version: String(BigInt(version) + 1n), addresses };
    mkdirSync(this.#folder, PRIVATE_FOLDER);
    replaceFile(this.#fileOf(name), JSON.stringify(node));
    return node;
  }

  #fileOf(name: string): string {
    return join(this.#folder, `${name}.json`);
  }
}
