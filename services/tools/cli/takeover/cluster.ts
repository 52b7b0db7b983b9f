// What `takeover check` reads of a cluster. It sends nothing but GETs.
import { gunzipSync } from "node:zlib";
import { type KubeObject, NODES, pathOf, type ResourceType } from "../../../../shared/agones/kube-objects.ts";
import { hasStatus, type KubeClient } from "../../../../shared/kube/client.ts";
import type { KubeNode } from "../../../../shared/kube/node-facts.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { mapValues } from "../../../../shared/support/records.ts";
import type { ObservedObject } from "../../../kube-resources/rules/import.ts";
import { KINDS, keyOfObject, SYNCED_KINDS } from "../../../kube-resources/rules/kinds.ts";

const SECRETS = { root: "/api/v1", plural: "secrets" };

type Secret = KubeObject & { data?: Record<string, string> };

export interface Cluster {
  objects: ObservedObject[];
  nodes: KubeNode[];
  /** The files of the Secret `allocator-client-ca`. */
  clientCas: Record<string, string>;
}

interface ListPage<Item> {
  metadata: { continue?: string };
  items: Item[];
}

async function listAll<Item>(client: KubeClient, type: ResourceType, namespace?: string, labelSelector?: string) {
  const items: Item[] = [];
  let continueToken: string | undefined;
  do {
    const query = { labelSelector, limit: "500", continue: continueToken };
    const page = await client.request<ListPage<Item>>(pathOf(type, namespace), { query, timeoutMs: 60_000 });
    items.push(...page.items);
    continueToken = page.metadata.continue;
  } while (continueToken);
  return items;
}

export async function readCluster(client: KubeClient, namespace: string): Promise<Cluster> {
  const lists = SYNCED_KINDS.map(async (kind) => {
    const objects = await listAll<KubeObject>(client, KINDS[kind].type).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      throw new UserError("this cluster lacks Agones's custom resources; is the kubeconfig the right one?");
    });
    return objects.map((object) => ({ key: keyOfObject(kind, object), object }));
  });
  const objects = (await Promise.all(lists)).flat();
  const secret = await client.find<Secret>(pathOf(SECRETS, namespace, "allocator-client-ca"));
  const clientCas = mapValues(secret?.data ?? {}, (base64) => atob(base64));
  const nodes = await listAll<KubeNode>(client, NODES);
  return { objects, nodes, clientCas };
}

/** The values that a Helm release was installed with, or undefined if there is no such release. */
export async function readReleaseValues(client: KubeClient, namespace: string, release: string): Promise<unknown> {
  // The selector leaves out Helm's label `owner`, because the take-over's first step changes it.
  const [secret] = await listAll<Secret>(client, SECRETS, namespace, `name=${release},status=deployed`);
  if (!secret?.data?.release) return undefined;
  // Helm encodes the gzipped JSON in base64, and Kubernetes encodes a Secret's data once more.
  const gzipped = Buffer.from(atob(secret.data.release), "base64");
  return JSON.parse(gunzipSync(gzipped).toString()).config ?? {};
}
