import { z } from "zod";
import { KubeClient } from "../../shared/kube/client.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { certificatesIn } from "../../shared/service/tls.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { Listeners } from "../../shared/support/listeners.ts";
import { sameValue } from "../../shared/support/records.ts";

const CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
// The same ConfigMap holds `client-ca-file`, which vouches for every user and node and must never be trusted here.
const CA_KEY = "requestheader-client-ca-file";
const NAMES_KEY = "requestheader-allowed-names";
const READ_EVERY_MS = 5_000;
const FIRST_READ_RETRY_MS = 1_000;

interface Trust {
  ca: string[];
  /** None means any, as in the API server. */
  names: string[];
}

function trustIn(data: Record<string, string | undefined>): Trust {
  const bundle = data[CA_KEY];
  if (!bundle) throw new Error(`it has no ${CA_KEY}, so the cluster's aggregation layer is off`);
  const ca = certificatesIn(bundle);
  return { ca, names: z.array(z.string()).parse(JSON.parse(data[NAMES_KEY] || "[]") ?? []) };
}

/** How to recognize Kubernetes's API server, by its own account. Nobody is trusted until that has been read. */
export class FrontProxy {
  readonly onChange = new Listeners<void>();
  readonly #context: ServiceContext;
  readonly #client: KubeClient;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #trust: Trust | undefined;
  #fault: string | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#client = new KubeClient(context.settings);
    this.#running = this.#run();
  }

  get ca(): string[] {
    return this.#trust?.ca ?? [];
  }

  get notReadyReason(): string | undefined {
    return this.#trust ? undefined : `the API server's front-proxy CA is unknown: ${this.#fault ?? "not read yet"}`;
  }

  allows(commonName: string): boolean {
    return this.#trust !== undefined && (this.#trust.names.length === 0 || this.#trust.names.includes(commonName));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    this.#client.close();
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#context;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        const { data = {} } = await this.#client.request<{ data?: Record<string, string> }>(CONFIG_MAP, { signal });
        const trust = trustIn(data);
        this.#fault = undefined;
        if (!sameValue(trust, this.#trust)) {
          this.#trust = trust;
          this.onChange.emit();
          logger.info({ allowedNames: trust.names }, "front-proxy CA loaded");
        }
      } catch (error) {
        const cause = messageOf(error);
        if (!this.#fault && !signal.aborted) logger.warn({ path: CONFIG_MAP, cause }, "cannot read the front-proxy CA");
        this.#fault = cause;
      }
      await sleep(clock, this.#trust ? READ_EVERY_MS : FIRST_READ_RETRY_MS, signal);
    }
  }
}
