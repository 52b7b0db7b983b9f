// Loads certificates from folders, such as mounted Secrets, and reloads them while the server runs.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import type { Logger } from "pino";
import { messageOf, UserError } from "../support/errors.ts";
import { sameValue } from "../support/records.ts";
import type { AttemptTracker, FailingWork } from "./failing-work.ts";

/** A folder, and the setting that names it. */
export interface TlsFolder {
  directory: string;
  setting: string;
}

export interface TlsSource extends TlsFolder {
  /** Every .crt or .pem file in it is trusted. With no such file, nobody is. */
  clientCas?: TlsFolder;
  logger: Logger;
  /** Reloads that fail are reported here, since the old certificates will expire. */
  failing?: FailingWork;
  intervalMs?: number;
}

export interface TlsOptions {
  cert: string;
  key: string;
  ca?: string[];
}

interface TlsServer {
  setSecureContext(options: TlsOptions): void;
}

export interface LiveTls {
  /** The current certificates, to create a server with. Asking for client certificates is up to that server. */
  readonly options: TlsOptions;
  /** Keeps the server's certificates up to date. Open connections keep those that they began with. */
  attach(server: TlsServer): void;
  stop(): void;
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

/** Returns each of the bundle's certificates as PEM. Throws on a damaged one, which TLS would silently skip. */
export function certificatesIn(bundle: string): string[] {
  const blocks = bundle.match(CERTIFICATE);
  if (!blocks) throw new Error("it holds no PEM certificate");
  return blocks.map((block) => new X509Certificate(block).toString());
}

async function readPair(directory: string): Promise<TlsOptions> {
  const read = (name: string) => readFile(join(directory, name), "utf8");
  const [cert, key] = await Promise.all([read("tls.crt"), read("tls.key")]);
  return { cert, key };
}

function checkPair(pair: TlsOptions): void {
  // Node treats an empty file as no file, and would then fail every handshake.
  if (!pair.cert) throw new Error("tls.crt is empty");
  if (!pair.key) throw new Error("tls.key is empty");
  createSecureContext(pair);
  // OpenSSL compares the two only if they are of one algorithm.
  if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key))) {
    throw new Error("tls.key is not the key of tls.crt");
  }
}

async function readAuthorities(directory: string, onSkip: (path: string, error: unknown) => void): Promise<string[]> {
  const names = await readdir(directory);
  const certificateNames = names.filter((name) => /\.(crt|pem)$/i.test(name)).sort();
  const authorities: string[] = [];
  for (const name of certificateNames) {
    const path = join(directory, name);
    try {
      authorities.push(...certificatesIn(await readFile(path, "utf8")));
    } catch (error) {
      onSkip(path, error);
    }
  }
  return authorities;
}

/** Reads the folders. A fault is logged once for as long as it lasts. */
class CertificateLoader {
  readonly #source: TlsSource;
  readonly #attempts: AttemptTracker | undefined;
  #earlierFaults = new Set<string>();
  #faults = new Set<string>();
  #hasFailed = false;

  constructor(source: TlsSource) {
    this.#source = source;
    this.#attempts = source.failing?.attemptsAt(`reloading the certificates of ${source.setting}`);
  }

  /** What cannot be read stays as it is in `previous`. Without `previous`, that is an error. */
  async load(previous?: TlsOptions): Promise<TlsOptions> {
    this.#earlierFaults = this.#faults;
    this.#faults = new Set();
    this.#hasFailed = false;
    const { cert, key } = await this.#loadPair(previous);
    const ca = await this.#loadAuthorities(previous);
    if (!this.#hasFailed) this.#attempts?.clear();
    return ca ? { cert, key, ca } : { cert, key };
  }

  async #loadPair(previous: TlsOptions | undefined): Promise<TlsOptions> {
    try {
      const pair = await readPair(this.#source.directory);
      const hasChanged = pair.cert !== previous?.cert || pair.key !== previous.key;
      if (hasChanged) checkPair(pair);
      return pair;
    } catch (error) {
      return this.#fallBackTo(previous, "tls.crt and tls.key", this.#source, error);
    }
  }

  async #loadAuthorities(previous: TlsOptions | undefined): Promise<string[] | undefined> {
    const folder = this.#source.clientCas;
    if (!folder) return undefined;
    const onSkip = (path: string, error: unknown) => this.#warnOnce("a client CA file is skipped", path, error);
    let authorities: string[] | undefined;
    try {
      authorities = await readAuthorities(folder.directory, onSkip);
    } catch (error) {
      authorities = this.#fallBackTo(previous, "the client CAs", folder, error).ca;
    }
    if (authorities?.length === 0)
      this.#warnOnce("no client is trusted", folder.directory, "no usable .crt or .pem file");
    return authorities;
  }

  #fallBackTo(previous: TlsOptions | undefined, what: string, folder: TlsFolder, error: unknown): TlsOptions {
    const { directory, setting } = folder;
    if (!previous) throw new UserError(`cannot use ${what} in ${directory} (${messageOf(error)}); check ${setting}`);
    this.#warnOnce("certificates cannot be reloaded; the old ones stay in use", directory, error);
    this.#attempts?.failed(error);
    this.#hasFailed = true;
    return previous;
  }

  #warnOnce(message: string, path: string, error: unknown): void {
    const cause = messageOf(error);
    const fault = path + cause;
    this.#faults.add(fault);
    if (!this.#earlierFaults.has(fault)) this.#source.logger.warn({ path, cause }, message);
  }
}

/**
 * Reads `tls.crt` and `tls.key`, and throws a UserError if they are unusable. It then polls: Kubernetes replaces a
 * Secret's files by swapping a symbolic link, which a watch on the files would miss.
 */
export async function watchTls(source: TlsSource): Promise<LiveTls> {
  const { logger, directory, intervalMs = 2_000 } = source;
  const loader = new CertificateLoader(source);
  const servers: TlsServer[] = [];
  let options = await loader.load();
  let isStopped = false;
  let timer = setTimeout(reload, intervalMs).unref();

  async function reload(): Promise<void> {
    const next = await loader.load(options);
    if (isStopped) return;
    if (!sameValue(next, options)) {
      options = next;
      for (const server of servers) server.setSecureContext(options);
      logger.info({ path: directory }, "certificates reloaded");
    }
    timer = setTimeout(reload, intervalMs).unref();
  }

  return {
    get options() {
      return options;
    },
    attach(server) {
      servers.push(server);
      server.setSecureContext(options);
    },
    stop() {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}
