// What `takeover check` reads of a cluster. It sends nothing but GETs.
import { gunzipSync } from "node:zlib";
import { type KubeObject, NODES, pathOf, type ResourceType } from "../../../../shared/agones/kube-objects.ts";
import { hasStatus, type KubeClient } from "../../../../shared/kube/client.ts";
import type { KubeNode } from "../../../../shared/kube/node-facts.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { Sighting } from "../../../kube-resources/rules/import.ts";
import { KINDS, keyOfObject, SYNCED_KINDS } from "../../../kube-resources/rules/kinds.ts";

const SECRETS = { root: "/api/v1", plural: "secrets" };

type Secret = KubeObject & { data?: Record<string, string> };

export interface Cluster {
  objects: Sighting[];
  nodes: KubeNode[];
  /** The files of the Secret `allocator-client-ca`. */
  clientCas: Record<string, string>;
}

async function listAll<Item>(client: KubeClient, type: ResourceType, namespace?: string, labelSelector?: string) {
  const items: Item[] = [];
  let page: { metadata: { continue?: string }; items: Item[] } | undefined;
  do {
    const query = { labelSelector, limit: "500", continue: page?.metadata.continue };
    page = await client.request<NonNullable<typeof page>>(pathOf(type, namespace), { query, timeoutMs: 60_000 });
    items.push(...page.items);
  } while (page.metadata.continue);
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
  const { data = {} } = (await client.find<Secret>(pathOf(SECRETS, namespace, "allocator-client-ca"))) ?? {};
  const clientCas = Object.fromEntries(Object.entries(data).map(([name, text]) => [name, atob(text)]));
  return { objects, nodes: await listAll<KubeNode>(client, NODES), clientCas };
}

/** The values that its user gave. Not by the label `owner`, which the take-over's first step changes. */
export async function readReleaseValues(client: KubeClient, namespace: string, release: string): Promise<unknown> {
  const [secret] = await listAll<Secret>(client, SECRETS, namespace, `name=${release},status=deployed`);
  if (!secret?.data?.release) return undefined;
  return JSON.parse(String(gunzipSync(Buffer.from(atob(secret.data.release), "base64")))).config ?? {};
}
