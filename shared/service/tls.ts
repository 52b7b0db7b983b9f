// Certificates from folders, such as mounted Secrets, followed while the server runs.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import type { Logger } from "pino";
import { messageOf, UserError } from "../support/errors.ts";
import { sameValue } from "../support/records.ts";
import type { FailingWork } from "./failing-work.ts";

/** A folder, and the setting that names it. */
export interface TlsFolder {
  directory: string;
  setting: string;
}

export interface TlsSource extends TlsFolder {
  /** Every .crt or .pem file in it is trusted. With no such file, nobody is. */
  clientCas?: TlsFolder;
  logger: Logger;
  /** Told of reloads that fail, since the old certificates will expire. */
  failing?: FailingWork;
  intervalMs?: number;
}

export interface TlsOptions {
  cert: string;
  key: string;
  ca?: string[];
}

export interface LiveTls {
  /** The current ones, to create a server with. Asking for client certificates is up to that server. */
  readonly options: TlsOptions;
  /** Open connections keep the certificates that they began with. */
  attach(server: { setSecureContext(options: TlsOptions): void }): void;
  stop(): void;
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;

/** Each as PEM. Throws on a damaged one, which a TLS context would silently leave out. */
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
  // Node takes an empty one for none, and would then fail every handshake.
  if (!pair.cert || !pair.key) throw new Error(`${pair.cert ? "tls.key" : "tls.crt"} is empty`);
  createSecureContext(pair);
  // OpenSSL compares the two only if they are of one algorithm.
  if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key))) {
    throw new Error("tls.key is not the key of tls.crt");
  }
}

async function readAuthorities(directory: string, skip: (file: string, error: unknown) => void): Promise<string[]> {
  const authorities: string[] = [];
  for (const name of (await readdir(directory)).filter((file) => /\.(crt|pem)$/i.test(file)).sort()) {
    try {
      authorities.push(...certificatesIn(await readFile(join(directory, name), "utf8")));
    } catch (error) {
      skip(join(directory, name), error);
    }
  }
  return authorities;
}

/**
 * Reads `tls.crt` and `tls.key`, and throws a UserError if they are unusable. It then polls: Kubernetes replaces a
 * Secret's files by swapping a symbolic link, which a watch on the files would miss.
 */
export async function watchTls(source: TlsSource): Promise<LiveTls> {
  const { logger, failing, clientCas, intervalMs = 2_000, ...pairFolder } = source;
  const attempts = failing?.attemptsAt(`reloading the certificates of ${pairFolder.setting}`);
  const servers: Parameters<LiveTls["attach"]>[0][] = [];
  let reported = new Set<string>();

  /** With `last`, what cannot be read stays as it was. A fault is logged once for as long as it lasts. */
  async function load(last?: TlsOptions): Promise<TlsOptions> {
    const faults = new Set<string>();
    let hasFailed = false;
    const warn = (message: string, path: string, error: unknown) => {
      const cause = messageOf(error);
      faults.add(path + cause);
      if (!reported.has(path + cause)) logger.warn({ path, cause }, message);
    };
    const keepLast = (what: string, { directory, setting }: TlsFolder, error: unknown): TlsOptions => {
      if (!last) throw new UserError(`cannot use ${what} in ${directory} (${messageOf(error)}); check ${setting}`);
      warn("certificates cannot be reloaded; the old ones stay in use", directory, error);
      attempts?.failed(error);
      hasFailed = true;
      return last;
    };
    const { cert, key } = await readPair(pairFolder.directory)
      .then((pair) => {
        if (pair.cert !== last?.cert || pair.key !== last.key) checkPair(pair);
        return pair;
      })
      .catch((error: unknown) => keepLast("tls.crt and tls.key", pairFolder, error));
    const ca =
      clientCas &&
      (await readAuthorities(clientCas.directory, (file, error) =>
        warn("a client CA file is skipped", file, error),
      ).catch((error: unknown) => keepLast("the client CAs", clientCas, error).ca));
    if (clientCas && ca?.length === 0) warn("no client is trusted", clientCas.directory, "no usable .crt or .pem file");
    reported = faults;
    if (!hasFailed) attempts?.clear();
    return { cert, key, ...(ca && { ca }) };
  }

  let options = await load();
  let isStopped = false;
  let timer = setTimeout(reload, intervalMs).unref();

  async function reload(): Promise<void> {
    const next = await load(options);
    if (isStopped) return;
    if (!sameValue(next, options)) {
      options = next;
      for (const server of servers) server.setSecureContext(options);
      logger.info({ path: pairFolder.directory }, "certificates reloaded");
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
