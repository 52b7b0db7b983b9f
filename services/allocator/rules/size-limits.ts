// Whether a server stays within its size limits once a request has added its labels, annotations and list values.
import { checkAnnotationSize, MAX_ANNOTATION_BYTES } from "../../../shared/agones/metadata.ts";
import {
  labelCount,
  MAX_SERVER_BYTES,
  MAX_SERVER_LABELS,
  serverBytes,
  sizeRefusal,
} from "../../../shared/agones/server-size.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { evolveServer } from "../../../shared/domain/evolve/server.ts";
import { effectOfActions, stepsOfActions } from "./actions.ts";
import type { AllocationInput } from "./input.ts";
import type { StepBudget } from "./step-budget.ts";

/** How much text can be measured or copied in one step. */
const BYTES_PER_STEP = 32;
/** JSON writes a control character as six bytes. */
const MAX_BYTES_PER_CHARACTER = 6;
/** The position and time of a change do not affect a server's lists. */
const ANY_MOMENT = { position: 0, timeMs: 0 };

export type SizeViolation = "annotationsTooLarge" | "serverTooLarge";

/** An upper bound on the bytes that these strings take in JSON, with their punctuation. */
const maxBytesOf = (texts: readonly string[]): number =>
  texts.reduce((sum, text) => sum + text.length * MAX_BYTES_PER_CHARACTER + 4, 0);

const maxBytesOfMap = (map: Record<string, string> | undefined): number =>
  map ? maxBytesOf(Object.keys(map)) + maxBytesOf(Object.values(map)) : 0;

/** An upper bound on the bytes that a request adds to any server. */
function maxGrowthOf({ labels, annotations, lists = {} }: AllocationInput): number {
  const metadataBytes = maxBytesOfMap(labels) + maxBytesOfMap(annotations);
  return Object.values(lists).reduce((sum, { addValues = [] }) => sum + maxBytesOf(addValues), metadataBytes);
}

/** The server with the labels, annotations and lists that the request would leave it with. */
function serverAfterAllocation(server: GameServer, input: AllocationInput): GameServer {
  const labels = { ...server.labels, ...input.labels };
  const annotations = { ...server.annotations, ...input.annotations };
  const after = { ...server, labels, annotations, lists: { ...server.lists } };
  for (const event of effectOfActions(server, input).events) {
    if (event.type !== "ListChanged") continue;
    // The fold is given only the list that changes, so that it does not copy the others for each event.
    const changedList = { [event.name]: server.lists?.[event.name] } as GameServer["lists"];
    const evolved = evolveServer({ ...server, lists: changedList }, event, ANY_MOMENT);
    Object.assign(after.lists, evolved.lists);
  }
  return after;
}

/**
 * Makes a function that says which limit the request would take a server over, if any. It tries cheap upper bounds
 * first, and works out the exact size only for a server that is near a limit.
 */
export function sizeChecker(
  input: AllocationInput,
  budget: StepBudget,
): (server: GameServer) => SizeViolation | undefined {
  const maxGrowth = maxGrowthOf(input);
  if (maxGrowth === 0) return () => undefined;
  const { annotations } = input;
  const addedLabels = labelCount(input);

  return (server) => {
    const bytes = serverBytes(server);
    budget.spend(Math.ceil((bytes + maxGrowth / MAX_BYTES_PER_CHARACTER) / BYTES_PER_STEP));
    const labels = addedLabels > 0 ? labelCount(server) : 0;
    const labelsFit = labels + addedLabels <= MAX_SERVER_LABELS;
    if (labelsFit && bytes + maxGrowth <= MAX_ANNOTATION_BYTES) return undefined;

    if (annotations && checkAnnotationSize({ ...server.annotations, ...annotations }).length > 0) {
      return "annotationsTooLarge";
    }
    if (labelsFit && bytes + maxGrowth <= MAX_SERVER_BYTES) return undefined;

    // A release without these limits may have logged such a server. Most requests add something, so if it were
    // skipped, it would never get a match.
    const isOverLimitAlready = bytes > MAX_SERVER_BYTES || labels > MAX_SERVER_LABELS;
    if (isOverLimitAlready && server.state === "Ready") return undefined;

    budget.spend(stepsOfActions(server, input) + Math.ceil(maxGrowth / BYTES_PER_STEP));
    return sizeRefusal(server, serverAfterAllocation(server, input)) ? "serverTooLarge" : undefined;
  };
}
