// What the services that work with Kubernetes have in common: their context, live reads, and logging what they observe.
import { NODES, PODS, pathOf } from "../agones/kube-objects.ts";
import type { NodeObservation } from "../domain/observe.ts";
import type { Rule } from "../domain/rule.ts";
import { commitIfNeeded } from "../service/commits.ts";
import type { ServiceContext } from "../service/service.ts";
import type { KubeClient } from "./client.ts";
import type { KubePod } from "./kube-pod.ts";
import { type KubeNode, nodeObservation } from "./node-facts.ts";

export interface KubeContext extends ServiceContext {
  client: KubeClient;
  /** Aborts when the service stops. */
  signal: AbortSignal;
}

/** Reads a node from the API server, not from a cache. Resolves with undefined if it does not exist. */
export async function readNode({ client, signal }: KubeContext, name: string): Promise<NodeObservation | undefined> {
  const node = await client.find<KubeNode>(pathOf(NODES, undefined, name), signal);
  return node && nodeObservation(node);
}

/** Reads a pod from the API server, not from a cache. Resolves with undefined if it does not exist. */
export function readPod(
  { client, signal }: KubeContext,
  { namespace, name }: { namespace?: string; name: string },
): Promise<KubePod | undefined> {
  return client.find<KubePod>(pathOf(PODS, namespace, name), signal);
}

/** Logs what was observed in Kubernetes, unless the log knows it already. */
export async function report<Input>(context: KubeContext, rule: Rule<Input, unknown>, input: Input): Promise<void> {
  await commitIfNeeded(context, rule, input, { signal: context.signal });
}
