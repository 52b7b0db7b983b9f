// The local nodes. Each is only a file, which a drill or a cordon can change.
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
import { CORDON_SUBJECT, type CordonRequest, cordonRequestSchema } from "../../shared/service/cordon-protocol.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";

const storedNodeSchema = z.object({
  uid: z.string(),
  version: z.string().regex(/^\d+$/),
  addresses: z.array(addressSchema),
  cordoned: z.boolean().optional(),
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
  readonly #schedulable: string[] = [];
  /** The nodes that `local.nodes` asks for. */
  readonly #wanted: readonly string[];
  readonly #context: ServiceContext;
  readonly #folder: string;
  readonly #names: Set<string>;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#folder = join(context.settings["local.directory"], "nodes");
    this.#wanted = Array.from({ length: context.settings["local.nodes"] }, (_, index) => `node-${index + 1}`);
    mkdirSync(this.#folder, PRIVATE_FOLDER);
    const stored = readdirSync(this.#folder).map((file) => file.replace(/\.json$/, ""));
    this.#names = new Set([...this.#wanted, ...stored.filter((name) => NODE_NAME.test(name))]);
  }

  /** The names of the nodes that take new pods, once they are registered. A cordon changes this list in place. */
  get schedulable(): readonly string[] {
    return this.#schedulable;
  }

  /** The node as it is now. */
  read(name: string): NodeObservation {
    const { cordoned = false, ...node } = this.#stored(name);
    return { name, ...node, ready: true, unschedulable: cordoned || !this.#wanted.includes(name), deleting: false };
  }

  /** If the file is lost or out of date the log restores it, so that no match seems to move. */
  #stored(name: string): StoredNode {
    const logged = this.#context.reader.state.nodeNamed(name);
    const node = readJson(this.#fileOf(name), storedNodeSchema);
    if (!logged) return node ?? this.#writeNextVersion(name, newNode(name));
    // Unlike Kubernetes's, these versions count on from one UID to the next, so a lower one means an old file.
    if (node && BigInt(node.version) >= BigInt(logged.version)) return node;
    return this.#writeNextVersion(name, { ...logged, cordoned: logged.unschedulable && this.#wanted.includes(name) });
  }

  #updateSchedulable(): void {
    this.#schedulable.splice(0, Infinity, ...this.#wanted.filter((name) => !this.#stored(name).cordoned));
  }

  /** Logs every node. One beyond `local.nodes` is removed, unless it still has pods. */
  async register(options: CallOptions): Promise<void> {
    await Promise.all([...this.#names].map((name) => this.#registerOrRemove(name, options)));
    this.#updateSchedulable();
  }

  async #registerOrRemove(name: string, options: CallOptions): Promise<void> {
    const { reader, writer } = this.#context;
    const node = this.read(name);
    const isUnused = !this.#wanted.includes(name) && reader.state.index(serversByNode).of(name).size === 0;
    if (isUnused) {
      await writer.commit(observeNodeGone, node, options);
      this.#names.delete(name);
      rmSync(this.#fileOf(name), { force: true });
      return;
    }
    // The new version makes the log take the report, in case `local.nodes` has changed.
    this.#writeNextVersion(name, this.#stored(name));
    await this.report(name, options);
  }

  /** Resolves with a position of the log that includes the node as it is now. */
  async report(name: string, options: CallOptions): Promise<number> {
    const { position } = await this.#context.writer.commit(observeNode, this.read(name), options);
    return position;
  }

  applyDrill(drill: Drill): void {
    this.#checkName(drill.node);
    const change = drill.type === "address" ? { addresses: drill.addresses } : { uid: randomUUID() };
    this.#writeNextVersion(drill.node, { ...this.#stored(drill.node), ...change });
  }

  /** Returns whether that changed anything. */
  cordon({ node: name, unschedulable }: CordonRequest): boolean {
    this.#checkName(name);
    if (!unschedulable && !this.#wanted.includes(name)) {
      throw new DrillError("invalid", `${name} is beyond local.nodes, and stays only until its pods have ended`);
    }
    if (this.read(name).unschedulable === unschedulable) return false;
    this.#writeNextVersion(name, { ...this.#stored(name), cordoned: unschedulable });
    this.#updateSchedulable();
    return true;
  }

  #checkName(name: string): void {
    if (this.#names.has(name)) return;
    const known = [...this.#names].join(", ");
    throw new DrillError("unknown-node", `there is no local node ${JSON.stringify(name)}; choose from ${known}`);
  }

  #writeNextVersion(name: string, { uid, version, addresses, cordoned }: StoredNode): StoredNode {
    const node = { uid, version: String(BigInt(version) + 1n), addresses, ...(cordoned && { cordoned }) };
    mkdirSync(this.#folder, PRIVATE_FOLDER);
    replaceFile(this.#fileOf(name), JSON.stringify(node));
    return node;
  }

  #fileOf(name: string): string {
    return join(this.#folder, `${name}.json`);
  }
}

/** Answers the requests for drills and cordons that arrive over NATS. Returns a function that stops that. */
export function serveDrills({ nats, logger }: ServiceContext, nodes: Nodes, options: CallOptions): () => void {
  async function performDrill(request: Msg): Promise<DrillReply> {
    const drill = checkDrill(request.json());
    nodes.applyDrill(drill);
    logger.info({ node: drill.node, drill: drill.type }, "node changed by a drill");
    // The node has changed, so the log must hear of it even if the caller gives up.
    return { position: await nodes.report(drill.node, options) };
  }
  async function performCordon(request: Msg): Promise<{ changed: boolean }> {
    const cordon = cordonRequestSchema.parse(request.json());
    const changed = nodes.cordon(cordon);
    await nodes.report(cordon.node, options);
    return { changed };
  }
  function asFault(error: unknown): DrillReply {
    if (error instanceof SyntaxError) return { fault: "invalid", message: "a drill must be JSON" };
    return { fault: error instanceof DrillError ? error.fault : "unavailable", message: messageOf(error) };
  }
  const listen = (subject: string, perform: (request: Msg) => Promise<object>) =>
    nats.subscribe(subject, {
      queue: "local-runtime",
      callback(error, request) {
        if (error) return logger.error({ err: error }, "cannot listen for drills");
        perform(request)
          .catch(asFault)
          .then((reply) => request.respond(JSON.stringify(reply)))
          .catch((cause: unknown) => logger.warn({ cause: messageOf(cause) }, "cannot answer a drill"));
      },
    });
  const subscriptions = [listen(DRILL_SUBJECT, performDrill), listen(CORDON_SUBJECT, performCordon)];
  return () => {
    for (const subscription of subscriptions) subscription.unsubscribe();
  };
}
