import { keyOfTarget } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import type { EventView } from "../../../../shared/log/event-views.ts";
import { findStack, type Stack } from "../endpoints.ts";
import { addRecent, describeObject, type RecentEvent } from "../formats/describe.ts";
import { note, print } from "../output.ts";
import {
  findObjects,
  listObjects,
  noResourcesMessage,
  parseSelection,
  type Selection,
  type SelectionOptions,
  targetOfView,
  throwIfAny,
} from "../selection.ts";
import { requestLines } from "../stream.ts";

/** Kubernetes keeps events for this long. Going further back would fold more of the log. */
const RECENT_MS = 3_600_000;

const keyOf = (view: View): string => keyOfTarget(targetOfView(view));

/** As in kubectl, a single name that no object has stands for the objects whose names begin with it. */
async function findByNameOrPrefix(stack: Stack, selection: Selection, isFromFile: boolean) {
  const found = await findObjects(stack, selection);
  const [target, ...others] = "targets" in selection ? selection.targets : [];
  if (found.missing.length === 0 || !target || others.length > 0 || isFromFile) return found;
  const all = await listObjects(stack, { kinds: [target.kind], namespace: target.namespace });
  const views = all.filter(({ metadata }) => metadata.name.startsWith(target.name));
  return views.length > 0 ? { views, missing: [] } : found;
}

/** One pass over the log serves all the objects. The result is by their keys. */
async function recentEvents(stack: Stack, views: View[]): Promise<Map<string, RecentEvent[]>> {
  const createdMs = new Map(views.map((view) => [keyOf(view), Date.parse(view.metadata.creationTimestamp)]));
  const oldestMs = [...createdMs.values()].reduce((a, b) => Math.min(a, b));
  const since = new Date(Math.max(oldestMs, Date.now() - RECENT_MS)).toISOString();
  const recent = new Map(views.map((view) => [keyOf(view), [] as RecentEvent[]]));
  const [onlyKey] = views.length === 1 ? recent.keys() : [];
  const { lines } = await requestLines(stack, "events", { since, entity: onlyKey });
  for await (const line of lines) {
    const event: EventView = JSON.parse(line);
    const events = recent.get(event.entity);
    // An earlier event is about another object that had the name.
    if (events && Date.parse(event.time) >= (createdMs.get(event.entity) ?? 0)) addRecent(events, event);
  }
  return recent;
}

export async function describe(words: string[], options: SelectionOptions & { showEvents: boolean }): Promise<void> {
  const selection = await parseSelection(words, options, { verb: "describe", kindAloneIsAll: true });
  const stack = await findStack(options);
  const { views, missing } = await findByNameOrPrefix(stack, selection, options.filename !== undefined);
  if (views.length === 0 && missing.length === 0) note(noResourcesMessage(options));
  const recent = options.showEvents && views.length > 0 ? await recentEvents(stack, views) : undefined;
  for (const [index, view] of views.entries()) {
    await print((index > 0 ? "\n\n" : "") + describeObject(view, recent?.get(keyOf(view)), Date.now()));
  }
  throwIfAny(missing);
}
