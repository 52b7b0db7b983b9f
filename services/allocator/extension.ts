// The port on which Kubernetes's API server reaches the GameServerAllocation resource (an aggregated API). It is loaded
// only when it is on, since it brings the Kubernetes client with it.
import type { TLSSocket } from "node:tls";
import { z } from "zod";
import { KubeClient } from "../../shared/kube/client.ts";
import type { HttpRequest } from "../../shared/rpc/rest.ts";
import { listen } from "../../shared/service/listen.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { certificatesIn, watchTls } from "../../shared/service/tls.ts";
import { Listeners } from "../../shared/support/async.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { sameValue } from "../../shared/support/records.ts";
import type { Allocator } from "./allocator.ts";
import { type OnStop, tlsHttpPort } from "./fronts/ports.ts";
import { resourceHandler } from "./fronts/resource.ts";

const CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
// The same ConfigMap holds `client-ca-file`, which vouches for every user and node and must never be trusted here.
const CA_KEY = "requestheader-client-ca-file";
const NAMES_KEY = "requestheader-allowed-names";
const POLL_INTERVAL_MS = 5_000;
const FIRST_READ_RETRY_MS = 1_000;

interface TrustedClients {
  ca: string[];
  /** The common names that are allowed. An empty list allows any, as it does in the API server. */
  names: string[];
}

function parseTrust(data: Record<string, string | undefined>): TrustedClients {
  const bundle = data[CA_KEY];
  if (!bundle) throw new Error(`it has no ${CA_KEY}, so the cluster's aggregation layer is off`);
  const ca = certificatesIn(bundle);
  const names = JSON.parse(data[NAMES_KEY] || "[]") ?? [];
  return { ca, names: z.array(z.string()).parse(names) };
}

/**
 * Kubernetes's API server calls us as a "front proxy", with a client certificate that it describes in a ConfigMap. This
 * polls that ConfigMap. Nobody is trusted until it has been read.
 */
class FrontProxy {
  readonly onChange = new Listeners<void>();
  readonly #context: ServiceContext;
  readonly #client: KubeClient;
  readonly #stopping = new AbortController();
  readonly #polling: Promise<void>;
  #trust: TrustedClients | undefined;
  #lastError: string | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#client = new KubeClient(context.settings);
    this.#polling = this.#poll();
  }

  get ca(): string[] {
    return this.#trust?.ca ?? [];
  }

  get notReadyReason(): string | undefined {
    return this.#trust ? undefined : `the API server's front-proxy CA is unknown: ${this.#lastError ?? "not read yet"}`;
  }

  allows(commonName: string): boolean {
    if (!this.#trust) return false;
    const { names } = this.#trust;
    return names.length === 0 || names.includes(commonName);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#polling;
    this.#client.close();
  }

  async #poll(): Promise<void> {
    const { clock, logger } = this.#context;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        const { data = {} } = await this.#client.request<{ data?: Record<string, string> }>(CONFIG_MAP, { signal });
        const trust = parseTrust(data);
        this.#lastError = undefined;
        if (!sameValue(trust, this.#trust)) {
          this.#trust = trust;
          this.onChange.emit();
          logger.info({ allowedNames: trust.names }, "front-proxy CA loaded");
        }
      } catch (error) {
        const cause = messageOf(error);
        if (!this.#lastError && !signal.aborted)
          logger.warn({ path: CONFIG_MAP, cause }, "cannot read the front-proxy CA");
        this.#lastError = cause;
      }
      await sleep(clock, this.#trust ? POLL_INTERVAL_MS : FIRST_READ_RETRY_MS, signal);
    }
  }
}

/** Does not wait for the API server: its absence must not hold up allocations by gRPC and REST. */
export async function serveExtension(allocator: Allocator, context: ServiceContext, onStop: OnStop) {
  const { settings, logger, clock, failing } = context;
  const setting = "allocator.extensionTlsDirectory";
  const certificate = await watchTls({ directory: settings[setting], setting, logger, failing });
  onStop(() => certificate.stop());
  const proxy = new FrontProxy(context);
  onStop(() => proxy.stop());

  const isFrontProxy = ({ socket }: HttpRequest): boolean => {
    const { subject } = (socket as TLSSocket).getPeerCertificate();
    return subject !== undefined && proxy.allows(String(subject.CN));
  };
  const options = () => ({ ...certificate.options, ca: proxy.ca });
  const { server, close, setSecureContext } = tlsHttpPort(options(), resourceHandler(allocator, clock, isFrontProxy));
  onStop(close);
  const reload = () => setSecureContext(options());
  certificate.attach({ setSecureContext: reload });
  proxy.onChange.add(reload);

  const port = "allocator.extensionPort";
  const address = await listen(server, settings["allocator.host"], settings[port], port);
  return { url: `https://${address}`, notReadyReason: () => proxy.notReadyReason };
}
