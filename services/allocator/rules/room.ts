// Whether a server has room for what a request would put on it.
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
import { effectOn, stepsOfActions } from "./actions.ts";
import type { AllocationInput } from "./input.ts";
import type { Work } from "./work.ts";

/** Of text that is measured or copied. */
const BYTES_PER_STEP = 32;
/** JSON writes a control character as six bytes. */
const WORST_ESCAPE = 6;
const ANY_MOMENT = { position: 0, timeMs: 0 };

/** No less than the texts can add to a server. */
const mostBytes = (texts: readonly string[]): number =>
  texts.reduce((sum, text) => sum + text.length * WORST_ESCAPE + 4, 0);

const mostBytesOfMap = (map: Record<string, string> | undefined): number =>
  map ? mostBytes(Object.keys(map)) + mostBytes(Object.values(map)) : 0;

function mostGrowth({ labels, annotations, lists = {} }: AllocationInput): number {
  const patch = mostBytesOfMap(labels) + mostBytesOfMap(annotations);
  return Object.values(lists).reduce((sum, { addValues = [] }) => sum + mostBytes(addValues), patch);
}

function afterTaking(server: GameServer, input: AllocationInput): GameServer {
  const labels = { ...server.labels, ...input.labels };
  const annotations = { ...server.annotations, ...input.annotations };
  const { lists } = server;
  const after = { ...server, labels, annotations, lists: { ...lists } };
  for (const event of effectOn(server, input).events) {
    if (event.type !== "ListChanged") continue;
    const only = { [event.name]: lists?.[event.name] } as GameServer["lists"];
    Object.assign(after.lists, evolveServer({ ...server, lists: only }, event, ANY_MOMENT).lists);
  }
  return after;
}

export type Lack = "annotationsTooLarge" | "serverTooLarge";

/** Makes the function that says what a server lacks room for, if anything. */
export function roomCheck(input: AllocationInput, work: Work): (server: GameServer) => Lack | undefined {
  const growth = mostGrowth(input);
  if (growth === 0) return () => undefined;
  const { annotations } = input;
  const newLabels = labelCount(input);
  return (server) => {
    const bytes = serverBytes(server);
    work.spend(Math.ceil((bytes + growth / WORST_ESCAPE) / BYTES_PER_STEP));
    const labels = newLabels > 0 ? labelCount(server) : 0;
    const hasFewLabels = labels + newLabels <= MAX_SERVER_LABELS;
    if (hasFewLabels && bytes + growth <= MAX_ANNOTATION_BYTES) return undefined;
    if (annotations && checkAnnotationSize({ ...server.annotations, ...annotations }).length > 0) {
      return "annotationsTooLarge";
    }
    if (hasFewLabels && bytes + growth <= MAX_SERVER_BYTES) return undefined;
    // It is from before the limit. Most requests add something, so it would otherwise never get a match.
    if ((bytes > MAX_SERVER_BYTES || labels > MAX_SERVER_LABELS) && server.state === "Ready") return undefined;
    work.spend(stepsOfActions(server, input) + Math.ceil(growth / BYTES_PER_STEP));
    return sizeRefusal(server, afterTaking(server, input)) ? "serverTooLarge" : undefined;
  };
}
