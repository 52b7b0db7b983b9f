// What a matchmaker's token may ask for, on the few routes that it opens.
import { isOptionAnnotation } from "../../shared/agones/allocation-options.ts";
import { SDK_KEY_PREFIX, SDK_VERSION_ANNOTATION } from "../../shared/agones/names.ts";
import type { EventFilter } from "../../shared/domain/event-filter.ts";
import { AllocationRequestSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { parseMessageStrictly } from "../../shared/rpc/rest.ts";
import { quote } from "../../shared/support/quote.ts";
import { Refusal } from "./errors.ts";
import type { Matchmaker } from "./matchmaker-tokens.ts";

/** Decoding a request holds up the api's other callers. */
export const MAX_MATCHMAKER_REQUEST_BYTES = 256 * 1024;

/**
 * Keys in these domains steer Matchyard or Kubernetes. They say which fleet a server counts for, where its players are
 * sent, and whether it is a dev server. Whole domains are closed, so that a key that is added later is closed too.
 */
const RESERVED_DOMAIN = /^([^/]*\.)?(agones\.dev|matchyard\.dev|kubernetes\.io|k8s\.io)\//i;

/** A game's own keys stay open, because Agones's patterns have a matchmaker reset them. */
const isGameKey = (key: string): boolean => key.startsWith(SDK_KEY_PREFIX) && key !== SDK_VERSION_ANNOTATION;

const forbidden = ({ name }: Matchmaker, what: string) => new Refusal("Forbidden", `matchmaker ${quote(name)} ${what}`);

function checkNamespace(matchmaker: Matchmaker, namespace: string): void {
  const { namespaces } = matchmaker;
  if (!namespaces || namespaces.includes(namespace)) return;
  const asked = namespace ? `may not use namespace ${quote(namespace)}` : "must name a namespace";
  throw forbidden(matchmaker, `${asked}; it is limited to ${namespaces.join(", ")}`);
}

export function checkAllocation(matchmaker: Matchmaker, body: Uint8Array): void {
  if (body.length > MAX_MATCHMAKER_REQUEST_BYTES) {
    throw new Refusal("TooLarge", `a matchmaker's request may have ${MAX_MATCHMAKER_REQUEST_BYTES} bytes at most`);
  }
  // This is the allocator's own parser, so no body can mean one thing here and another there.
  const { namespace, multiClusterSetting, metadata, metaPatch } = parseMessageStrictly(body, AllocationRequestSchema);
  checkNamespace(matchmaker, namespace);
  // A policy can name any namespace, and can change between a check here and the allocator's use of it.
  if (multiClusterSetting?.enabled && !matchmaker.multiCluster) {
    throw forbidden(matchmaker, "may not follow allocation policies; that needs the right multiCluster");
  }
  for (const patch of [metadata, metaPatch]) {
    const annotations = Object.keys(patch?.annotations ?? {}).filter((key) => !isOptionAnnotation(key));
    const keys = [...Object.keys(patch?.labels ?? {}), ...annotations];
    const reserved = keys.find((key) => RESERVED_DOMAIN.test(key) && !isGameKey(key));
    if (reserved) throw forbidden(matchmaker, `may not set ${quote(reserved)}, whose prefix is reserved`);
  }
}

/** Narrows a filter to the matchmaker's namespaces. Other callers' filters stay as they are. */
export function withinNamespaces<Filter extends { namespace?: string }>(
  matchmaker: Matchmaker | undefined,
  filter: Filter,
): Filter & { namespaces?: string[] } {
  if (!matchmaker) return filter;
  if (filter.namespace !== undefined) checkNamespace(matchmaker, filter.namespace);
  return { ...filter, namespaces: matchmaker.namespaces };
}

/** Other events hold manifests, annotations and games' output. */
export function permittedEvents(matchmaker: Matchmaker | undefined, filter: EventFilter): EventFilter {
  if (matchmaker && !filter.types?.every((type) => type === "MatchEnded")) {
    throw forbidden(matchmaker, "may read only events of the type MatchEnded, and must ask for that type");
  }
  return withinNamespaces(matchmaker, filter);
}
