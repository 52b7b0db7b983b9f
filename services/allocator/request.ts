// From a request on the wire to the input of the rule.
import { create } from "@bufbuild/protobuf";
import { type Cause, checkMetadata, describeCause, invalid } from "../../shared/agones/metadata.ts";
import { checkLabelSelector, OPERATORS } from "../../shared/agones/selectors.ts";
import {
  type AllocationRequest,
  type GameServerSelector,
  GameServerSelectorSchema,
} from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { AllocationInput, ServerSelector } from "./rules/allocate.ts";

export const MAX_SELECTORS = 256;
/** In one selector: its labels and expressions together. In a patch: its labels. */
export const MAX_LABELS = 256;

// By their numbers on the wire.
const SCHEDULINGS = ["Packed", "Distributed"] as const;
const STATES = ["Ready", "Allocated"] as const;

interface Located {
  path: string;
  selector: GameServerSelector;
}

const isEmpty = (collection: object): boolean => Object.keys(collection).length === 0;

const tooMany = (path: string, count: number, limit: number): Cause[] =>
  count > limit ? [{ path, type: "FieldValueTooMany", message: `has ${count} entries; the limit is ${limit}` }] : [];

const unknownNumber = (path: string, number: number, names: readonly string[]): Cause[] =>
  number in names ? [] : [invalid(path, `${number} is neither ${names.join(" nor ")}`)];

export class InvalidRequestError extends RpcError {
  readonly causes: Cause[];

  constructor(causes: Cause[]) {
    super(Code.Invalid, `GameServerAllocation is invalid: ${causes.map(describeCause).join("; ")}`);
    this.causes = causes;
  }
}

function refuseIfAny(causes: Cause[]): void {
  if (causes.length > 0) throw new InvalidRequestError(causes);
}

const located = (field: string, selectors: GameServerSelector[]): Located[] =>
  selectors.map((selector, index) => ({ path: `${field}[${index}]`, selector }));

const selectorFor = ({ matchLabels, matchExpressions, gameServerState }: GameServerSelector): ServerSelector => ({
  state: STATES[gameServerState] ?? "Ready",
  matchLabels,
  matchExpressions: matchExpressions.map(({ key, operator, values }) => ({
    key,
    operator: OPERATORS[operator] ?? "In",
    values,
  })),
});

const checkSelector = ({ path, selector }: Located): Cause[] => [
  ...tooMany(path, Object.keys(selector.matchLabels).length + selector.matchExpressions.length, MAX_LABELS),
  ...unknownNumber(`${path}.gameServerState`, selector.gameServerState, STATES),
  ...checkLabelSelector(selectorFor(selector), path),
];

/** Ignoring one of these would hand out a server that the caller did not ask for. */
function refuseUnsupported(request: AllocationRequest, selectors: Located[]): void {
  const fields = [
    ...selectors.flatMap(({ path, selector }) =>
      (["counters", "lists"] as const).filter((field) => !isEmpty(selector[field])).map((field) => `${path}.${field}`),
    ),
    ...(["priorities", "counters", "lists"] as const).filter((field) => !isEmpty(request[field])),
    ...(request.multiClusterSetting?.enabled ? ["multiClusterSetting"] : []),
  ];
  if (fields.length > 0) throw new RpcError(Code.Unimplemented, `this allocator does not support ${fields.join(", ")}`);
}

/** Throws an `RpcError` that names each faulty field. */
export function inputFor(request: AllocationRequest): AllocationInput {
  const { gameServerSelectors, preferredGameServerSelectors, requiredGameServerSelector } = request;
  refuseIfAny([
    ...tooMany("gameServerSelectors", gameServerSelectors.length, MAX_SELECTORS),
    ...tooMany("preferredGameServerSelectors", preferredGameServerSelectors.length, MAX_SELECTORS),
  ]);
  const current = located("gameServerSelectors", gameServerSelectors);
  const deprecated = [
    ...located("preferredGameServerSelectors", preferredGameServerSelectors),
    { path: "requiredGameServerSelector", selector: requiredGameServerSelector ?? create(GameServerSelectorSchema) },
  ];
  const patchField = request.metadata ? "metadata" : "metaPatch";
  const { labels = {}, annotations = {} } = request[patchField] ?? {};
  refuseIfAny([
    ...unknownNumber("scheduling", request.scheduling, SCHEDULINGS),
    ...[...current, ...deprecated].flatMap(checkSelector),
    ...tooMany(`${patchField}.labels`, Object.keys(labels).length, MAX_LABELS),
    ...checkMetadata({ labels, annotations }, patchField),
  ]);
  const used = current.length > 0 ? current : deprecated;
  refuseUnsupported(request, used);
  return {
    namespace: request.namespace,
    selectors: used.map(({ selector }) => selectorFor(selector)),
    scheduling: SCHEDULINGS[request.scheduling] ?? "Packed",
    ...(!isEmpty(labels) && { labels }),
    ...(!isEmpty(annotations) && { annotations }),
  };
}
