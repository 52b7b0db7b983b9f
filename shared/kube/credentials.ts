// Where the API server is, and how to prove who calls it: from a kubeconfig, or else as the pod's service account.
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { createRequire } from "node:module";
import { format } from "node:url";
import type { KubeConfig } from "@kubernetes/client-node";
import { messageOf, UserError } from "../support/errors.ts";

/** The server's URL, and the credentials and TLS options that go with it. */
export interface Connection {
  server: string;
  options: RequestOptions;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const NO_CLUSTER = "set kube.config or KUBECONFIG, or run this service in a pod";

function loadConfig(file: string): KubeConfig {
  // Loading the library costs 55 MB and most of a second, so a service in a pod does without it.
  const library: typeof import("@kubernetes/client-node") = createRequire(import.meta.url)("@kubernetes/client-node");
  const config = new library.KubeConfig();
  try {
    if (file) config.loadFromFile(file);
    else config.loadFromDefault();
  } catch (error) {
    // Only the first line is shown, because the parser's excerpt of the file could hold a key.
    throw new UserError(`cannot read the kubeconfig: ${messageOf(error).split("\n")[0]}`);
  }
  if (!config.getCurrentCluster()) throw new UserError(NO_CLUSTER);
  return config;
}

async function fromKubeconfig(file: string): Promise<Connection> {
  const config = loadConfig(file);
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const cluster = config.getCurrentCluster();
  // The library's agent opens a new connection each time, but only it can go through a proxy.
  if (!cluster?.proxyUrl) delete options.agent;
  return { server: cluster?.server ?? "", options };
}

async function fromServiceAccount(hostname: string, port: string | undefined): Promise<Connection> {
  const token = await readFile(`${SERVICE_ACCOUNT}/token`, "utf8");
  const ca = await readFile(`${SERVICE_ACCOUNT}/ca.crt`, "utf8");
  const options = { ca, headers: { authorization: `Bearer ${token.trim()}` } };
  return { server: format({ protocol: "https", hostname, port }), options };
}

/** Returns a function that reads the credentials afresh. It throws at once if there is no cluster to talk to. */
export function credentialsFrom(configFile: string): () => Promise<Connection> {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (configFile || KUBECONFIG) {
    loadConfig(configFile);
    return () => fromKubeconfig(configFile);
  }
  // The library's own search is avoided, because it ends in whatever cluster the user last worked with.
  if (!host) throw new UserError(NO_CLUSTER);
  return () => fromServiceAccount(host, port);
}
