// An API server that serves only Nodes, and whose etcd can be restored. A real one cannot be, within a test.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { KubeClient } from "../../shared/kube/client.ts";
import { Reader } from "../../shared/log/reader.ts";
import { Writer } from "../../shared/log/writer.ts";
import { systemClock as clock } from "../../shared/support/clock.ts";
import { temporaryFolder } from "./folders.ts";
import { MemoryLog } from "./memory-log.ts";
import { silentLogger as logger } from "./services.ts";

/** The cluster has one node, `node-1`. */
export class NodeApi {
  /** The answer to each live read waits for this. */
  beforeAnswer = async () => {};
  liveReads = 0;
  #node;
  #watches = new Map();

  /** As in Kubernetes, a watch is told only of versions above the one that it began from. */
  set(uid, version, address) {
    const metadata = { name: "node-1", uid, resourceVersion: String(version) };
    this.#node = { metadata, status: { addresses: [{ type: "ExternalIP", address }] } };
    for (const [response, from] of this.#watches) {
      if (version > from) response.write(`${JSON.stringify({ type: "MODIFIED", object: this.#node })}\n`);
    }
  }

  /** API servers are restarted for a restore, which breaks their watches. */
  restore(uid, version, address) {
    for (const response of this.#watches.keys()) response.destroy();
    this.#watches.clear();
    this.set(uid, version, address);
  }

  get isWatched() {
    return this.#watches.size > 0;
  }

  async #answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, "http://api");
    const node = this.#node;
    if (searchParams.has("watch")) {
      this.#watches.set(response, Number(searchParams.get("resourceVersion")));
      response.flushHeaders();
    } else if (pathname.endsWith("/nodes")) {
      response.end(JSON.stringify({ metadata: { resourceVersion: node.metadata.resourceVersion }, items: [node] }));
    } else {
      this.liveReads += 1;
      await this.beforeAnswer();
      response.end(JSON.stringify(node));
    }
  }

  /** Resolves with a runtime's context, on a log in memory. `start` returns the services to stop with the test. */
  async run(start) {
    const server = createServer((request, response) => this.#answer(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const file = join(temporaryFolder(), "kubeconfig");
    const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
    const named = { clusters: [{ name: "c", cluster }], users: [{ name: "u" }] };
    const contexts = [{ name: "c", context: { cluster: "c", user: "u" } }];
    writeFileSync(file, JSON.stringify({ ...named, contexts, "current-context": "c" }));
    const client = new KubeClient({ "kube.config": file });
    const reader = new Reader({ log: new MemoryLog(), clock, logger });
    await reader.start();
    const writer = new Writer({ reader, by: "test", clock, logger });
    const stopping = new AbortController();
    const context = { client, reader, writer, clock, logger, signal: stopping.signal };
    const services = start(context);
    onTestFinished(async () => {
      stopping.abort();
      await Promise.all(services.map((service) => service.stop()));
      await writer.stop();
      await reader.stop();
      client.close();
      server.close().closeAllConnections();
    });
    return context;
  }
}
