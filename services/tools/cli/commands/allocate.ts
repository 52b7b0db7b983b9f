import {
  ALLOCATION_PATH,
  type AllocationOutcome,
  type AllocationStatus,
  allocationRequest,
  allocationResult,
  checkAllocation,
  type GameServerAllocation,
  NO_CAPACITY,
} from "../../../../shared/agones/allocation.ts";
import {
  ALLOCATION_OPTIONS,
  type AllocationOptions,
  inAnnotations,
  MAX_WAIT_SECONDS,
  type OptionSource,
  optionHeaders,
  readOptions,
} from "../../../../shared/agones/allocation-options.ts";
import { describeCause } from "../../../../shared/agones/metadata.ts";
import { CLUSTER_ANNOTATION, FLEET_LABEL, MATCH_ENDED_ANNOTATION } from "../../../../shared/agones/names.ts";
import { parseSelector } from "../../../../shared/agones/selectors.ts";
import { describeMissingFleet } from "../../../../shared/domain/view-kinds.ts";
import type { FleetView } from "../../../../shared/domain/views.ts";
import { hostPort } from "../../../../shared/service/listen.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isRecord, parseJson, stringifyJson } from "../../../../shared/support/json.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { type HttpResponse, readError, readText, requestJson, send } from "../client.ts";
import { download } from "../download.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { isUrl, readUserFile } from "../files.ts";
import { parseDataFormat } from "../formats/format.ts";
import { note, print, table } from "../output.ts";
import { formatAddresses } from "../tables.ts";
import { qualifiedName } from "../targets.ts";

interface AllocateOptions extends GlobalOptions {
  filename?: string;
  fleet?: string;
  selector?: string;
  label?: string[];
  annotation?: string[];
  scheduling?: string;
  idempotencyKey?: string;
  wait?: string;
  allOrNothing?: boolean;
  claimWithin?: string;
  returnMetadata?: string;
  output?: string;
}

const TOO_MANY_REQUESTS = 429;

function parsePairs(flag: string, words: readonly string[] = []): Record<string, string> {
  const entries = words.map((word) => {
    const equalsAt = word.indexOf("=");
    if (equalsAt < 1) throw new UserError(`${flag} takes KEY=VALUE, not ${quote(word)}`);
    return [word.slice(0, equalsAt), word.slice(equalsAt + 1)];
  });
  return Object.fromEntries(entries);
}

function objectFromFlags({ fleet, selector = "", label, annotation, scheduling }: AllocateOptions): unknown {
  const matchLabels = fleet === undefined ? {} : { [FLEET_LABEL]: fleet };
  const metadata = { labels: parsePairs("--label", label), annotations: parsePairs("--annotation", annotation) };
  const spec = { selectors: [{ ...parseSelector(selector), matchLabels }], metadata, scheduling };
  return { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec };
}

export function validateAllocation(
  object: unknown,
  namespace: string | undefined,
  errorPrefix = "",
): GameServerAllocation {
  const result = checkAllocation(object, namespace);
  if (!result.ok) throw new UserError(result.causes.map((cause) => errorPrefix + describeCause(cause)).join("\n"));
  const ownNamespace = result.allocation.metadata.namespace;
  if (namespace && ownNamespace !== namespace) {
    throw new UserError(`${errorPrefix}its namespace is ${ownNamespace}, but -n says ${namespace}`);
  }
  return result.allocation;
}

/** The GameServerAllocation that the file holds, or that the flags describe. */
async function readAllocation(flags: AllocateOptions): Promise<GameServerAllocation> {
  const { filename, namespace, fleet, selector, label, annotation, scheduling } = flags;
  if (filename === undefined) return validateAllocation(objectFromFlags(flags), namespace);
  if ([fleet, selector, label, annotation, scheduling].some((flag) => flag !== undefined)) {
    throw new UserError(
      "with -f, the file says what to allocate: drop --fleet, -l, --label, --annotation and --scheduling",
    );
  }
  const { fileName, bytes } = await (isUrl(filename) ? download(filename) : readUserFile(filename));
  const documents = parseDocuments(bytes, fileName);
  if (documents.length !== 1) {
    throw new UserError(`${fileName}: must hold one GameServerAllocation, but has ${documents.length} documents`);
  }
  return validateAllocation(documents[0]?.value, namespace, `${fileName}: `);
}

/** Each allocation option has a flag of the same name: `allOrNothing` is `--all-or-nothing`. */
function inFlags(flags: AllocateOptions): OptionSource {
  const names = Object.keys(ALLOCATION_OPTIONS) as (keyof typeof ALLOCATION_OPTIONS)[];
  return (option) => {
    const name = names.find((candidate) => ALLOCATION_OPTIONS[candidate] === option);
    const flag = `--${name?.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
    return { path: flag, text: name && flags[name]?.toString() };
  };
}

export function readAllocationOptions(
  flags: AllocateOptions,
  { metadata, spec }: GameServerAllocation,
): AllocationOptions {
  const { options, causes } = readOptions(
    inFlags(flags),
    inAnnotations(metadata.annotations, "metadata.annotations"),
    inAnnotations(spec.metadata?.annotations, "spec.metadata.annotations"),
  );
  if (causes.length > 0) throw new UserError(causes.map(describeCause).join("\n"));
  return options;
}

/** It is never retried, because without an idempotency key a second request would take a second server. */
function sendAllocation(stack: Stack, allocation: GameServerAllocation, options: AllocationOptions) {
  const { multiClusterSetting } = allocation.spec;
  if (multiClusterSetting?.policySelector?.matchExpressions?.length) {
    throw new UserError("the allocator's protocol has no policySelector.matchExpressions; use matchLabels, or kubectl");
  }
  const request = {
    method: "POST",
    body: stringifyJson(allocationRequest(allocation)),
    headers: optionHeaders(options),
    // The allocator may try several clusters in turn, and each may be slow.
    extraTimeoutMs: multiClusterSetting?.enabled ? MAX_WAIT_SECONDS * 1000 : options.waitMs,
  } as const;
  if (stack.allocatorHttp) return send(stack.allocatorHttp, ALLOCATION_PATH, request);
  return send(stack.api, `/v1${ALLOCATION_PATH}`, request, stack.token);
}

/** A setting of the allocator chooses the status for "no capacity", so that may come with any status, even 200. */
async function readOutcome(response: HttpResponse): Promise<AllocationOutcome> {
  if (response.ok) {
    const reply = parseJson(await readText(response));
    if (isRecord(reply) && reply.gameServerName === "") return { state: "UnAllocated", why: NO_CAPACITY };
    return { reply };
  }
  const error = await readError(response);
  const isNoCapacity = error.status === TOO_MANY_REQUESTS || error.message.startsWith(NO_CAPACITY);
  if (!isNoCapacity) throw error;
  return { state: "UnAllocated", why: error.message };
}

function formatStatus(status: AllocationStatus): string {
  const { gameServerName, address = "", ports = [], nodeName, addresses = [], metadata } = status;
  const portRows = ports.map(({ name, port }) => {
    const endpoint = hostPort(address, port);
    return ["Connect to", name ? `${endpoint} (${name})` : endpoint];
  });
  return table([
    ["Allocated", gameServerName],
    ...portRows,
    ["Cluster", metadata?.annotations[CLUSTER_ANNOTATION]],
    ["Node", nodeName],
    ["Addresses", formatAddresses(addresses)],
  ]);
}

/** A mistyped `--fleet` looks like a lack of capacity. This gives a better message if the fleet does not exist. */
async function missingFleetMessage(stack: Stack, { metadata, spec }: GameServerAllocation, name: string | undefined) {
  // With several clusters, the fleet may be in another one.
  if (name === undefined || spec.multiClusterSetting?.enabled) return undefined;
  // A caller who cannot list fleets should still be told that there is no capacity.
  const list = await requestJson<{ items: FleetView[] }>(stack, "fleets").catch(() => undefined);
  if (!list) return undefined;
  const fleets = list.items.map((fleet) => fleet.metadata);
  const exists = fleets.some((fleet) => fleet.namespace === metadata.namespace && fleet.name === name);
  return exists ? undefined : describeMissingFleet(fleets, metadata.namespace, name);
}

/** `why` is set if no server was free. */
export async function requestAllocation(stack: Stack, allocation: GameServerAllocation, options: AllocationOptions) {
  const outcome = await readOutcome(await sendAllocation(stack, allocation, options));
  return { result: allocationResult(allocation, outcome, Date.now()), why: "why" in outcome ? outcome.why : undefined };
}

export async function allocate(flags: AllocateOptions): Promise<void> {
  const { output } = flags;
  const format = await parseDataFormat(output);
  const allocation = await readAllocation(flags);
  const options = readAllocationOptions(flags, allocation);
  const stack = await findStack(flags);
  const { result, why } = await requestAllocation(stack, allocation, options);

  await format?.printValue(result);
  if (why !== undefined) {
    const missingFleet = await missingFleetMessage(stack, allocation, flags.fleet);
    throw new UserError(missingFleet ?? `no capacity in namespace ${allocation.metadata.namespace}: ${why}`);
  }
  const ended = result.status.metadata?.annotations[MATCH_ENDED_ANNOTATION];
  if (ended) note(`Warning: the match that this key was given is over: ${ended}. For a new one, use a new key`);
  if (output === "name") await print(qualifiedName({ kind: "gs", name: result.status.gameServerName }));
  if (!output) await print(formatStatus(result.status));
}
