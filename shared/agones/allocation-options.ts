// What a matchmaker may ask for beyond Agones's request. Each option has a header and an annotation.
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { type Cause, invalid } from "./metadata.ts";

export const MAX_KEY_LENGTH = 255;
/** Below the five minutes after which listeners and Node's `fetch` give up on a silent connection. */
export const MAX_WAIT_SECONDS = 240;
export const MAX_CLAIM_SECONDS = 86_400;
export const MAX_PREFIXES = 32;
const PREFIX = /^[\w./-]{1,317}$/;

export interface AllocationOptions {
  idempotencyKey?: string;
  waitMs?: number;
  allOrNothing?: boolean;
  claimWithinMs?: number;
  /** The labels and annotations to return. Absent means all, and empty means none. */
  metadataPrefixes?: string[];
}

interface OptionDefinition {
  /** In lower case, as gRPC wants it. */
  header: string;
  annotation: string;
  expected: string;
  /** Undefined for a bad value. */
  read(text: string): AllocationOptions | undefined;
  write(options: AllocationOptions): string | undefined;
}

const headerAndAnnotation = (name: string) => ({ header: `matchyard-${name}`, annotation: `matchyard.dev/${name}` });

function secondsOption(name: string, field: "waitMs" | "claimWithinMs", max: number): OptionDefinition {
  return {
    ...headerAndAnnotation(name),
    expected: `a number of seconds from 0 to ${max}`,
    read(text) {
      if (!/^\d+(\.\d+)?$/.test(text) || Number(text) > max) return undefined;
      if (Number(text) === 0) return {};
      return { [field]: Math.max(1, Math.round(Number(text) * 1000)) };
    },
    write: ({ [field]: ms }) => (ms ? String(Math.ceil(ms) / 1000) : undefined),
  };
}

export const ALLOCATION_OPTIONS = {
  idempotencyKey: {
    ...headerAndAnnotation("idempotency-key"),
    header: "idempotency-key",
    expected: `1 to ${MAX_KEY_LENGTH} printable ASCII characters`,
    read: (text) => (text.length <= MAX_KEY_LENGTH && /^[ -~]+$/.test(text) ? { idempotencyKey: text } : undefined),
    write: ({ idempotencyKey }) => idempotencyKey,
  },
  wait: secondsOption("wait-seconds", "waitMs", MAX_WAIT_SECONDS),
  allOrNothing: {
    ...headerAndAnnotation("all-or-nothing"),
    expected: "true or false",
    read(text) {
      if (text.toLowerCase() === "true") return { allOrNothing: true };
      return text.toLowerCase() === "false" ? {} : undefined;
    },
    write: ({ allOrNothing }) => (allOrNothing ? "true" : undefined),
  },
  claimWithin: secondsOption("claim-seconds", "claimWithinMs", MAX_CLAIM_SECONDS),
  returnMetadata: {
    ...headerAndAnnotation("return-metadata"),
    expected: `all, none, or up to ${MAX_PREFIXES} key prefixes with commas between them`,
    read(text) {
      if (text.toLowerCase() === "all") return {};
      if (text.toLowerCase() === "none") return { metadataPrefixes: [] };
      const prefixes = text.split(",").map((prefix) => prefix.trim());
      const isValid = prefixes.length <= MAX_PREFIXES && prefixes.every((prefix) => PREFIX.test(prefix));
      return isValid ? { metadataPrefixes: prefixes.sort() } : undefined;
    },
    write: ({ metadataPrefixes }) => metadataPrefixes && (metadataPrefixes.join(",") || "none"),
  },
} satisfies Record<string, OptionDefinition>;

const DEFINITIONS: OptionDefinition[] = Object.values(ALLOCATION_OPTIONS);
export const OPTION_HEADERS = DEFINITIONS.map(({ header }) => header);
export const isOptionAnnotation = (key: string): boolean => DEFINITIONS.some(({ annotation }) => annotation === key);

/** A place where options may stand. `path` names it in errors. */
export type OptionSource = (option: OptionDefinition) => { path: string; text: string | null | undefined };

export const inHeaders =
  (headers: { get(name: string): string | null }): OptionSource =>
  ({ header }) => ({ path: `header ${header}`, text: headers.get(header) });

export const inAnnotations =
  (annotations: Record<string, string> | undefined, field: string): OptionSource =>
  ({ annotation }) => ({ path: `${field}[${annotation}]`, text: getOwn(annotations, annotation) });

/** An option may be given in several places, as long as they agree. */
export function readOptions(...sources: OptionSource[]): { options: AllocationOptions; causes: Cause[] } {
  const options: AllocationOptions = {};
  const causes: Cause[] = [];
  for (const option of DEFINITIONS) {
    let firstPath: string | undefined;
    for (const { path, text } of sources.map((source) => source(option))) {
      if (text === null || text === undefined) continue;
      const value = option.read(text.trim());
      if (!value) {
        causes.push(invalid(path, `must be ${option.expected}, not ${quote(text)}`));
      } else if (firstPath === undefined) {
        Object.assign(options, value);
        firstPath = path;
      } else if (option.write(value) !== option.write(options)) {
        causes.push(invalid(path, `differs from ${firstPath}`));
      }
    }
  }
  return { options, causes };
}

/** The headers, or gRPC metadata, that ask another allocator for the same. */
export function optionHeaders(options: AllocationOptions): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const { header, write } of DEFINITIONS) {
    const text = write(options);
    if (text !== undefined) headers[header] = text;
  }
  return headers;
}
