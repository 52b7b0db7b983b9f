// What a webhook or module is sent, where it is found, and how its reply is read.
import type { Endpoint } from "../../../shared/agones/autoscaler-spec.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import { fleetStatus } from "../../../shared/domain/fleet-status.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { isRecord, parseJson, stringifyJson } from "../../../shared/support/json.ts";
import type { Answer } from "../rules/evaluate.ts";

export const MAX_REPLY_BYTES = 2 ** 20;
export const MAX_MODULE_BYTES = 32 * 2 ** 20;

export function urlOf({ url, service = {}, caBundle }: Endpoint): string {
  if (url) return url;
  const { name, namespace, port = 8000, path = "" } = service;
  const address = new URL(`${caBundle ? "https" : "http"}://${name}.${namespace || "default"}.svc:${port}`);
  address.pathname = path;
  return address.href;
}

export function reviewOf(state: StateView, fleet: Fleet, uid: string): string {
  const { name, namespace, labels, annotations } = fleet;
  const metadata = Object.entries({ labels, annotations }).filter(([, map]) => Object.keys(map).length > 0);
  const request = { uid, name, namespace, status: fleetStatus(state, fleet), ...Object.fromEntries(metadata) };
  return stringifyJson({ request, response: null });
}

/** As Go reads JSON: a name in any case, and null for absent. */
const fieldOf = (object: unknown, name: string): unknown =>
  (isRecord(object) ? Object.entries(object).findLast(([key]) => key.toLowerCase() === name)?.[1] : null) ?? undefined;

/** No error repeats a part of the reply, which may differ each time or hold a secret. */
export function answerIn(text: string, maxReplicas: number): Answer {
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
  if (typeof replicas !== "bigint" && !Number.isInteger(replicas))
    return { error: "response.replicas is not a whole number" };
  if (!scale) return {};
  if (Number(replicas) < 0) return { error: "response.replicas is negative" };
  return Number(replicas) > maxReplicas
    ? { error: `response.replicas is above autoscaler.maxAnswer, ${maxReplicas}` }
    : { replicas: Number(replicas) };
}
