// The local nodes. Each is only a file, which a drill can change.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Msg } from "nats";
import { z } from "zod";
import { addressSchema } from "../../shared/domain/entities.ts";
import { serversByNode } from "../../shared/domain/indexes.ts";
import { type NodeObservation, observeNode, observeNodeGone } from "../../shared/domain/observe.ts";
import { checkDrill, DRILL_SUBJECT, type Drill, DrillError, type DrillReply } from "../../shared/local/drills.ts";
import { PRIVATE_FOLDER, readJson, replaceFile } from "../../shared/local/files.ts";
import type { CallOptions } from "../../shared/log/writer.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";

const storedNodeSchema = z.object({
  uid: z.string(),
  version: z.string().regex(/^\d+$/),
  addresses: z.array(addressSchema),
});
type StoredNode = z.infer<typeof storedNodeSchema>;

const NODE_NAME = /^node-[1-9]\d*$/;

const newNode = (name: string): StoredNode => ({
  uid: randomUUID(),
  version: "0",
  addresses: [
    { type: "ExternalIP", address: "127.0.0.1" },
    { type: "InternalIP", address: `127.0.1.${name.replace("node-", "")}` },
    { type: "Hostname", address: name },
  ],
});

export class Nodes {
  /** The names of the nodes that take new pods. */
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
    this.#names = new Set([...this.schedulable, ...stored.filter((name) => NODE_NAME.test(name))]);
  }

  /** The node as it is now. If its file is lost or out of date the log restores it, so that no match seems to move. */
  read(name: string): NodeObservation {
    const logged = this.#context.reader.state.nodeNamed(name);
    let node = readJson(this.#fileOf(name), storedNodeSchema);
    // Unlike Kubernetes's, these versions count on from one UID to the next, so a lower one means an old file.
    if (!node || (logged && BigInt(logged.version) > BigInt(node.version))) {
      node = this.#writeNextVersion(name, logged ?? newNode(name));
    }
    return { name, ...node, ready: true, unschedulable: !this.schedulable.includes(name), deleting: false };
  }

  /** Logs every node. One beyond `local.nodes` is removed, unless it still has pods. */
  async register(options: CallOptions): Promise<void> {
    await Promise.all([...this.#names].map((name) => this.#registerOrRemove(name, options)));
  }

  async #registerOrRemove(name: string, options: CallOptions): Promise<void> {
    const { reader, writer } = this.#context;
    const node = this.read(name);
    const isUnused = node.unschedulable && reader.state.index(serversByNode).of(name).size === 0;
    if (isUnused) {
      await writer.commit(observeNodeGone, node, options);
      this.#names.delete(name);
      rmSync(this.#fileOf(name), { force: true });
      return;
    }
    // The new version makes the log take the report, in case `local.nodes` has changed.
    this.#writeNextVersion(name, node);
    await this.report(name, options);
  }

  /** Resolves with a position of the log that includes the node as it is now. */
  async report(name: string, options: CallOptions): Promise<number> {
    const { position } = await this.#context.writer.commit(observeNode, this.read(name), options);
    return position;
  }

  applyDrill(drill: Drill): void {
    if (!this.#names.has(drill.node)) {
      const known = [...this.#names].join(", ");
      throw new DrillError(
        "unknown-node",
        `there is no local node ${JSON.stringify(drill.node)}; choose from ${known}`,
      );
    }
    const change = drill.type === "address" ? { addresses: drill.addresses } : { uid: randomUUID() };
    this.#writeNextVersion(drill.node, { ...this.read(drill.node), ...change });
  }

  #writeNextVersion(name: string, { uid, version, addresses }: StoredNode): StoredNode {
    const node = { uid, version: String(BigInt(version) + 1n), addresses };
    mkdirSync(this.#folder, PRIVATE_FOLDER);
    replaceFile(this.#fileOf(name), JSON.stringify(node));
    return node;
  }

  #fileOf(name: string): string {
    return join(this.#folder, `${name}.json`);
  }
}

/** Answers the requests for drills that arrive over NATS. Returns a function that stops that. */
export function serveDrills({ nats, logger }: ServiceContext, nodes: Nodes, options: CallOptions): () => void {
  async function perform(request: Msg): Promise<DrillReply> {
    try {
      const drill = checkDrill(request.json());
      nodes.applyDrill(drill);
      logger.info({ node: drill.node, drill: drill.type }, "node changed by a drill");
      // The node has changed, so the log must hear of it even if the caller gives up.
      return { position: await nodes.report(drill.node, options) };
    } catch (error) {
      if (error instanceof SyntaxError) return { fault: "invalid", message: "a drill must be JSON" };
      return { fault: error instanceof DrillError ? error.fault : "unavailable", message: messageOf(error) };
    }
  }
  const subscription = nats.subscribe(DRILL_SUBJECT, {
    queue: "local-runtime",
    callback(error, request) {
      if (error) return logger.error({ err: error }, "cannot listen for drills");
      perform(request)
        .then((reply) => request.respond(JSON.stringify(reply)))
        .catch((cause: unknown) => logger.warn({ cause: messageOf(cause) }, "cannot answer a drill"));
    },
  });
  return () => subscription.unsubscribe();
}
