// An object and its events, laid out as `kubectl describe` lays out a custom resource.
import { describeEvent } from "../../../../shared/domain/describe.ts";
import type { Event, EventType } from "../../../../shared/domain/events.ts";
import type { View } from "../../../../shared/domain/views.ts";
import type { EventView } from "../../../../shared/log/event-views.ts";
import { isRecord } from "../../../../shared/support/json.ts";
import { escapeControls } from "../../../../shared/support/quote.ts";
import { compareText } from "../../../../shared/support/records.ts";
import { table } from "../output.ts";
import { formatAge } from "../tables.ts";

/** An event, which stands for `count` of its type in a row. */
export interface RecentEvent {
  event: EventView;
  count: number;
}

const MAX_EVENTS = 20;
const MAX_ANNOTATION_LENGTH = 140;
/** These can come many times a second, and would push out all others. */
const FREQUENT: EventType[] = ["CounterChanged", "ListChanged", "PlayersChanged", "MetadataChanged", "NodeRead"];
const WARNINGS: EventType[] = [
  "PodRefused",
  "PodUnschedulable",
  "PodFailed",
  "MarkedUnhealthy",
  "MarkedError",
  "MigrationSuspected",
  "MigrationConfirmed",
  "GameServerSetBackedOff",
  "GameServerSetStalled",
  "GameServerSetCrashLooped",
  "CanaryRolledBack",
  "UnmetDemandCounted",
];
/** Maps whose keys users choose, and which are therefore shown as they are written. */
const USER_MAPS = ["labels", "annotations", "counters", "lists", "matchLabels", "nodeSelector", "config"];
const ACRONYMS = /^(api|uid|url|ip|dns|sdk|http|grpc)$/i;

/** Adds an event to an object's list, which it keeps short. */
export function addRecent(recent: RecentEvent[], event: EventView): void {
  // A run of frequent events has one entry for each type in it.
  const runStart = recent.findLastIndex((entry) => !FREQUENT.includes(entry.event.type)) + 1;
  const index = recent.findLastIndex((entry, at) => at >= runStart && entry.event.type === event.type);
  const [earlier] = index < 0 ? [] : recent.splice(index, 1);
  recent.push({ event, count: (earlier?.count ?? 0) + 1 });
  if (recent.length > MAX_EVENTS) recent.shift();
}

const titleOf = (key: string): string =>
  key
    .split(/(?<=[a-z])(?=[A-Z])/)
    .map((word) => (ACRONYMS.test(word) ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1)))
    .join(" ");

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
const isNested = (value: unknown): value is object => typeof value === "object" && value !== null;
const scalarText = (value: unknown): string => (value === null ? "<nil>" : escapeControls(String(value)));

function contentLines(value: unknown, hasUserKeys = false): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => contentLines(item));
  if (!isRecord(value)) return [scalarText(value)];
  const fields = Object.entries(value)
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, item]) => ({ key, item, title: `${escapeControls(hasUserKeys ? key : titleOf(key))}:` }));
  const width = fields.reduce((most, { item, title }) => Math.max(most, isNested(item) ? 0 : title.length), 0);
  return fields.flatMap(({ key, item, title }) => {
    if (!isNested(item)) return [`${title.padEnd(width)}  ${scalarText(item)}`.trimEnd()];
    return [title, ...indented(contentLines(item, !hasUserKeys && USER_MAPS.includes(key)))];
  });
}

function headLines(title: string, values: string[]): string[] {
  const shown = values.length === 0 ? ["<none>"] : values;
  return shown.map((value, index) => `${(index === 0 ? `${title}:` : "").padEnd(14)}${escapeControls(value)}`);
}

function pairs(map: Record<string, string> = {}, separator: string): string[] {
  const shorten = (text: string) =>
    text.length > MAX_ANNOTATION_LENGTH ? `${text.slice(0, MAX_ANNOTATION_LENGTH)}...` : text;
  return Object.entries(map)
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, value]) => `${key}${separator}${shorten(value)}`);
}

function isWarning({ type, exitCode, outcome }: EventView): boolean {
  return WARNINGS.includes(type) || outcome === "CutShort" || (type === "ContainerExited" && exitCode !== 0);
}

function eventLines(recent: RecentEvent[], nowMs: number): string[] {
  if (recent.length === 0) return ["Events:  <none>"];
  const headings = ["Type", "Reason", "Age", "From", "Message"];
  const rows = recent.map(({ event, count }) => [
    isWarning(event) ? "Warning" : "Normal",
    event.type,
    formatAge(nowMs - Date.parse(event.time)) + (count > 1 ? ` (x${count})` : ""),
    event.by,
    describeEvent(event as unknown as Event),
  ]);
  const underlines = headings.map((heading) => "-".repeat(heading.length));
  return ["Events:", ...indented(table([headings, underlines, ...rows]).split("\n"))];
}

/** Without `recent`, the section on events is left out. */
export function describeObject(view: View, recent: RecentEvent[] | undefined, nowMs: number): string {
  const { apiVersion, kind, spec, status } = view;
  const { name, namespace, labels, annotations, ...metadata } = {
    namespace: undefined,
    labels: undefined,
    annotations: undefined,
    ...view.metadata,
  };
  return [
    ...headLines("Name", [name]),
    ...(namespace === undefined ? [] : headLines("Namespace", [namespace])),
    ...headLines("Labels", pairs(labels, "=")),
    ...headLines("Annotations", pairs(annotations, ": ")),
    ...headLines("API Version", [apiVersion]),
    ...headLines("Kind", [kind]),
    ...contentLines({ metadata, spec, ...(status && { status }) }),
    ...(recent ? eventLines(recent, nowMs) : []),
  ].join("\n");
}
