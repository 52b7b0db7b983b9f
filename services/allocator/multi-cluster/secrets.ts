// Reads and caches the client certificates with which other clusters are called, from a folder or from Kubernetes.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { KubeClient } from "../../../shared/kube/client.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { quote } from "../../../shared/support/quote.ts";

export interface Credentials {
  cert: string;
  key: string;
  /** Empty means the system's roots. */
  ca: string[];
}

const FILES = ["tls.crt", "tls.key", "ca.crt"] as const;
type Secret = Partial<Record<string, string>>;

/** Kubernetes's names, none of which can leave a folder or a URL's path. */
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const fromBase64 = (base64 = ""): string => Buffer.from(base64, "base64").toString();

async function readFolder(folder: string): Promise<Secret> {
  const read = (file: string) =>
    readFile(join(folder, file), "utf8").catch(({ code }: NodeJS.ErrnoException) => {
      if (code !== "ENOENT") throw new UserError(`cannot read its ${file}: ${code}`);
    });
  return Object.fromEntries(await Promise.all(FILES.map(async (file) => [file, await read(file)])));
}

export class Secrets {
  readonly #context: Pick<ServiceContext, "settings" | "clock">;
  readonly #cache = new Map<string, { expiresMs: number; secret: Promise<Secret> }>();
  #kube: KubeClient | undefined;

  constructor(context: Pick<ServiceContext, "settings" | "clock">) {
    this.#context = context;
  }

  stop(): void {
    this.#kube?.close();
  }

  /** Its errors name the Secret and never quote from it. */
  async credentials(namespace: string, name: string | undefined, serverCa?: string): Promise<Credentials> {
    if (!name) throw new UserError("its policy has no secretName, and a remote call needs a client certificate");
    const secretError = (why: string) => new UserError(`Secret ${quote(`${namespace}/${name}`)}: ${why}`);
    if (!NAME.test(namespace) || !NAME.test(name)) throw secretError("not a valid name");
    const secret = await this.#cached(namespace, name).catch((error: unknown) => {
      throw secretError(error instanceof UserError ? error.message : "cannot be read");
    });
    const { "tls.crt": cert, "tls.key": key, "ca.crt": ca } = secret;
    if (!cert || !key) throw secretError(`found no ${cert ? "tls.key" : "tls.crt"}`);
    return { cert, key, ca: [fromBase64(serverCa), ca ?? ""].filter(Boolean) };
  }

  #cached(namespace: string, name: string): Promise<Secret> {
    const { clock, settings } = this.#context;
    const id = `${namespace}/${name}`;
    const now = clock.monotonic();
    for (const [other, { expiresMs }] of this.#cache) if (expiresMs <= now) this.#cache.delete(other);
    const entry = this.#cache.get(id) ?? {
      expiresMs: now + settings["multiCluster.secretCacheMs"],
      secret: this.#read(namespace, name),
    };
    this.#cache.set(id, entry);
    return entry.secret;
  }

  async #read(namespace: string, name: string): Promise<Secret> {
    const { settings } = this.#context;
    const folder = settings["multiCluster.secretsDirectory"];
    if (folder) return readFolder(join(folder, namespace, name));
    // KUBECONFIG is not enough, since on a workstation it names whichever cluster its user last worked with.
    if (!settings["kube.config"] && !process.env.KUBERNETES_SERVICE_HOST) {
      throw new UserError("outside Kubernetes, set multiCluster.secretsDirectory or kube.config");
    }
    const { KubeClient } = await import("../../../shared/kube/client.ts");
    this.#kube ??= new KubeClient(settings);
    const { data } = await this.#kube.request<{ data?: Secret }>(`/api/v1/namespaces/${namespace}/secrets/${name}`, {
      timeoutMs: settings["multiCluster.connectTimeoutMs"],
    });
    return Object.fromEntries(FILES.map((file) => [file, fromBase64(data?.[file])]));
  }
}
