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
  type AllocationOptions,
  inAnnotations,
  MAX_WAIT_SECONDS,
  OPTIONS,
  type OptionSource,
  optionHeaders,
  readOptions,
} from "../../../../shared/agones/allocation-options.ts";
import { describeCause } from "../../../../shared/agones/metadata.ts";
import { CLUSTER_ANNOTATION, FLEET_LABEL, MATCH_ENDED_ANNOTATION } from "../../../../shared/agones/names.ts";
import { parseSelector } from "../../../../shared/agones/selector-text.ts";
import { describeMissingFleet } from "../../../../shared/domain/missing-fleet.ts";
import type { FleetView } from "../../../../shared/domain/views.ts";
import { hostPort } from "../../../../shared/service/listen.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isRecord, parseJson, stringifyJson } from "../../../../shared/support/json.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { type Answer, refusalOf, requestJson, send, textOf } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFile } from "../files.ts";
import { note, print, printData, table } from "../output.ts";
import { addressList } from "../tables.ts";
import { titleOf } from "../targets.ts";

export interface AllocateOptions extends GlobalOptions {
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
  output?: "json" | "yaml" | "name";
}

const TOO_MANY_REQUESTS = 429;

function pairs(flag: string, words: readonly string[] = []): Record<string, string> {
  const entries = words.map((word) => {
    const split = word.indexOf("=");
    if (split < 1) throw new UserError(`${flag} takes KEY=VALUE, not ${quote(word)}`);
    return [word.slice(0, split), word.slice(split + 1)];
  });
  return Object.fromEntries(entries);
}

function objectFromFlags({ fleet, selector = "", label, annotation, scheduling }: AllocateOptions): unknown {
  const matchLabels = fleet === undefined ? {} : { [FLEET_LABEL]: fleet };
  const metadata = { labels: pairs("--label", label), annotations: pairs("--annotation", annotation) };
  const spec = { selectors: [{ ...parseSelector(selector), matchLabels }], metadata, scheduling };
  return { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec };
}

function checked(object: unknown, namespace: string | undefined, prefix: string): GameServerAllocation {
  const outcome = checkAllocation(object, namespace);
  if (!outcome.ok) throw new UserError(outcome.causes.map((cause) => prefix + describeCause(cause)).join("\n"));
  const named = outcome.allocation.metadata.namespace;
  if (namespace && named !== namespace)
    throw new UserError(`${prefix}its namespace is ${named}, but -n says ${namespace}`);
  return outcome.allocation;
}

async function allocationFor(options: AllocateOptions): Promise<GameServerAllocation> {
  const { filename, namespace, fleet, selector, label, annotation, scheduling } = options;
  if (filename === undefined) return checked(objectFromFlags(options), namespace, "");
  if ([fleet, selector, label, annotation, scheduling].some((flag) => flag !== undefined)) {
    throw new UserError(
      "with -f, the file says what to allocate: drop --fleet, -l, --label, --annotation and --scheduling",
    );
  }
  const { fileName, bytes } = await readUserFile(filename);
  const documents = parseDocuments(bytes, fileName);
  if (documents.length !== 1) {
    throw new UserError(`${fileName}: must hold one GameServerAllocation, but has ${documents.length} documents`);
  }
  return checked(documents[0]?.value, namespace, `${fileName}: `);
}

function optionsFor(flags: AllocateOptions, { metadata, spec }: GameServerAllocation): AllocationOptions {
  const inFlags: OptionSource = (option) => {
    const name = (Object.keys(OPTIONS) as (keyof typeof OPTIONS)[]).find((key) => OPTIONS[key] === option);
    return { path: `--${name?.replace(/[A-Z]/g, "-$&").toLowerCase()}`, text: name && flags[name]?.toString() };
  };
  const { options, causes } = readOptions(
    inFlags,
    inAnnotations(metadata.annotations, "metadata.annotations"),
    inAnnotations(spec.metadata?.annotations, "spec.metadata.annotations"),
  );
  if (causes.length > 0) throw new UserError(causes.map(describeCause).join("\n"));
  return options;
}

/** No capacity may come under any status, even 200, by the allocator's setting. */
async function outcomeOf(answer: Answer): Promise<AllocationOutcome> {
  if (answer.ok) {
    const reply = parseJson(await textOf(answer));
    return isRecord(reply) && reply.gameServerName === "" ? { state: "UnAllocated", why: NO_CAPACITY } : { reply };
  }
  const refusal = await refusalOf(answer);
  if (refusal.status !== TOO_MANY_REQUESTS && !refusal.message.startsWith(NO_CAPACITY)) throw refusal;
  return { state: "UnAllocated", why: refusal.message };
}

/** Never retried: without a key, a second request would take a second server. */
function post({ allocatorHttp, api, token }: Stack, allocation: GameServerAllocation, options: AllocationOptions) {
  if (allocation.spec.multiClusterSetting?.policySelector?.matchExpressions?.length) {
    throw new UserError("the allocator's protocol has no policySelector.matchExpressions; use matchLabels, or kubectl");
  }
  // Each of several clusters may take its time.
  const extraMs = allocation.spec.multiClusterSetting?.enabled ? MAX_WAIT_SECONDS * 1000 : options.waitMs;
  const body = stringifyJson(allocationRequest(allocation));
  const call = { method: "POST", body, headers: optionHeaders(options), extraMs } as const;
  return allocatorHttp ? send(allocatorHttp, ALLOCATION_PATH, call) : send(api, `/v1${ALLOCATION_PATH}`, call, token);
}

const describe = ({
  gameServerName,
  address = "",
  ports = [],
  nodeName,
  addresses = [],
  metadata,
}: AllocationStatus): string =>
  table([
    ["Allocated", gameServerName],
    ...ports.map(({ name, port }) => ["Connect to", `${hostPort(address, port)}${name && ` (${name})`}`]),
    ["Cluster", metadata?.annotations[CLUSTER_ANNOTATION]],
    ["Node", nodeName],
    ["Addresses", addressList(addresses)],
  ]);

/** A fleet may be another cluster's, and a caller that cannot list fleets still hears of no capacity. */
async function misnamedFleet(stack: Stack, { metadata, spec }: GameServerAllocation, name: string | undefined) {
  if (name === undefined || spec.multiClusterSetting?.enabled) return undefined;
  const list = await requestJson<{ items: FleetView[] }>(stack, "fleets").catch(() => undefined);
  const fleets = list?.items.map((fleet) => fleet.metadata);
  if (!fleets || fleets.some((fleet) => fleet.namespace === metadata.namespace && fleet.name === name))
    return undefined;
  return describeMissingFleet(fleets, metadata.namespace, name);
}

export async function allocate(options: AllocateOptions): Promise<void> {
  const { output } = options;
  const allocation = await allocationFor(options);
  const asked = optionsFor(options, allocation);
  const stack = await findStack(options);
  const outcome = await outcomeOf(await post(stack, allocation, asked));
  const result = allocationResult(allocation, outcome, Date.now());
  if (output === "json" || output === "yaml") await printData(result, output);
  if ("why" in outcome) {
    const noCapacity = `no capacity in namespace ${allocation.metadata.namespace}: ${outcome.why}`;
    throw new UserError((await misnamedFleet(stack, allocation, options.fleet)) ?? noCapacity);
  }
  const ended = result.status.metadata?.annotations[MATCH_ENDED_ANNOTATION];
  if (ended) note(`Warning: the match that this key was given is over: ${ended}. For a new one, use a new key`);
  if (output === "name") await print(titleOf({ kind: "gs", name: result.status.gameServerName }));
  if (!output) await print(describe(result.status));
}
