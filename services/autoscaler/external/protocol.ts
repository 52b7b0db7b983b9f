// Agones's protocol for webhooks and Wasm modules: where they are found, what they are sent, and how a reply is read.
import type { Endpoint } from "../../../shared/agones/autoscaler-spec.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import type { ExternalAnswer } from "../../../shared/domain/scaling/evaluate.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isRecord, parseJson, stringifyJson } from "../../../shared/support/json.ts";

export const MAX_REPLY_BYTES = 2 ** 20;
export const MAX_MODULE_BYTES = 32 * 2 ** 20;

/**
 * A webhook or module has failed. The message goes to the event log, so it must be the same each time, and must hold no
 * part of a URL or of a reply.
 */
export class PolicyError extends Error {
  /** This goes only to the service's own log. */
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}

export function urlOf({ url, service = {}, caBundle }: Endpoint): string {
  if (url) return url;
  const { name, namespace, port = 8000, path = "" } = service;
  const address = new URL(`${caBundle ? "https" : "http"}://${name}.${namespace || "default"}.svc:${port}`);
  address.pathname = path;
  return address.href;
}

/** The JSON of a FleetAutoscaleReview. As in Agones, empty labels and annotations are left out. */
export function reviewOf(state: StateView, fleet: Fleet, uid: string): string {
  const { name, namespace, labels, annotations } = fleet;
  const metadata = Object.entries({ labels, annotations }).filter(([, map]) => Object.keys(map).length > 0);
  const request = { uid, name, namespace, status: fleetStatus(state, fleet), ...Object.fromEntries(metadata) };
  return stringifyJson({ request, response: null });
}

/** Reads a field as Go does: the name may be in any case, the last of several counts, and null means absent. */
function fieldOf(object: unknown, name: string): unknown {
  if (!isRecord(object)) return undefined;
  const entry = Object.entries(object).findLast(([key]) => key.toLowerCase() === name);
  return entry?.[1] ?? undefined;
}

/** No error quotes the reply, which may differ each time or hold a secret. */
export function parseAnswer(text: string, maxReplicas: number): ExternalAnswer {
  let reply: unknown;
  try {
    reply = parseJson(text);
  } catch {
    return { error: "the reply is not valid JSON" };
  }
  const response = fieldOf(reply, "response");
  if (!isRecord(response)) return { error: "the reply has no response" };
  const scale = fieldOf(response, "scale") ?? false;
  const replicas = fieldOf(response, "replicas") ?? 0;
  if (typeof scale !== "boolean") return { error: "response.scale is neither true nor false" };
  const isWholeNumber = typeof replicas === "bigint" || Number.isInteger(replicas);
  if (!isWholeNumber) return { error: "response.replicas is not a whole number" };
  if (!scale) return {};
  const count = Number(replicas);
  if (count < 0) return { error: "response.replicas is negative" };
  if (count > maxReplicas) return { error: `response.replicas is above autoscaler.maxAnswer, ${maxReplicas}` };
  return { replicas: count };
}
