// The GameServerAllocation resource: an aggregated API, to which Kubernetes's API server passes requests.
import { stringify as stringifyYaml } from "yaml";
import {
  type AllocationOutcome,
  allocationRequest,
  allocationResult,
  type GameServerAllocation,
} from "../../../shared/agones/allocation.ts";
import {
  type AllocationOptions,
  inAnnotations,
  inHeaders,
  optionHeaders,
  readOptions,
} from "../../../shared/agones/allocation-options.ts";
import type { Cause } from "../../../shared/agones/metadata.ts";
import { AllocationRequestSchema, AllocationResponseSchema } from "../../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../../shared/rpc/errors.ts";
import { messageFromJson, messageToJson, parseJson } from "../../../shared/rpc/json.ts";
import {
  callerSignal,
  type HttpRequest,
  type HttpResponse,
  pathOf,
  queryOf,
  readBytes,
  send,
} from "../../../shared/rpc/rest.ts";
import type { Clock } from "../../../shared/support/clock.ts";
import { parseDocuments } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { isRecord, stringifyJson } from "../../../shared/support/json.ts";
import type { Allocator } from "../allocator.ts";
import { headersOf, MAX_REQUEST_BYTES } from "../call.ts";
import { isNoCapacity } from "../reply.ts";
import { InvalidRequestError } from "../request.ts";
import { API_VERSION, DISCOVERY, failureStatus, invalidStatus, readPosted } from "./discovery.ts";
import type { Handler } from "./ports.ts";

const JSON_TYPE = "application/json";
const YAML_TYPE = "application/yaml";
const COLLECTION = /^\/apis\/allocation\.agones\.dev\/v1\/namespaces\/([^/]+)\/gameserverallocations\/?$/;
/** The API server ends any request after a minute, so we answer a little sooner. */
const API_SERVER_TIMEOUT_MS = 55_000;
const MAX_WARNINGS = 10;
const MAX_WARNING_LENGTH = 250;

const DOCUMENTS = new Map<string, object>([
  [`/apis/${API_VERSION}`, DISCOVERY],
  ["/openapi/v2", { swagger: "2.0", info: { title: "allocation.agones.dev", version: "v1" }, paths: {} }],
  ["/openapi/v3", { paths: {} }],
]);

interface ResourceResponse {
  status: number;
  /** A string is sent as plain text, and an object as JSON or YAML. */
  body: object | string;
  warnings?: string[];
}

const mediaTypes = (header = ""): string[] =>
  header.split(",").map((entry) => entry.split(";", 1)[0]?.trim().toLowerCase() ?? "");

async function readObject(request: HttpRequest, { intake }: Allocator): Promise<Record<string, unknown>> {
  const [type] = mediaTypes(request.headers["content-type"]);
  if (type !== JSON_TYPE && type !== YAML_TYPE) throw new UserError(`send ${JSON_TYPE} or ${YAML_TYPE}`);
  const body = await readBytes(request, MAX_REQUEST_BYTES);
  await intake.admit(body, type === JSON_TYPE ? "json" : "yaml");
  const [first, ...more] = parseDocuments(body, "the body");
  if (!isRecord(first?.value) || more.length > 0) throw new UserError("the body must hold one GameServerAllocation");
  return first.value;
}

/** A cause names a field of the gRPC request, but the user wrote the resource. */
const withResourcePath = (cause: Cause): Cause => ({
  ...cause,
  path: `spec.${cause.path.replace(/^gameServerSelectors/, "selectors")}`,
});

/** For the resource, no capacity and contention are states of the result and not errors. */
async function allocate(
  allocator: Allocator,
  allocation: GameServerAllocation,
  options: AllocationOptions,
  signal: AbortSignal,
): Promise<AllocationOutcome> {
  const json = parseJson(stringifyJson(allocationRequest(allocation)));
  const expressions = allocation.spec.multiClusterSetting?.policySelector?.matchExpressions;
  try {
    const reply = await allocator.allocate({
      request: messageFromJson(AllocationRequestSchema, json),
      headers: new Headers(optionHeaders(options)),
      signal,
      policyExpressions: expressions?.map((expression) => ({ values: [], ...expression })),
      timeoutMs: API_SERVER_TIMEOUT_MS,
      waitsForObject: true,
    });
    return { reply: messageToJson(AllocationResponseSchema, reply) };
  } catch (error) {
    if (isNoCapacity(error)) return { state: "UnAllocated", why: error.message };
    if (error instanceof RpcError && error.code === Code.Aborted) return { state: "Contention", why: error.message };
    throw error;
  }
}

async function create(allocator: Allocator, clock: Clock, namespace: string, http: HttpRequest, signal: AbortSignal) {
  const object = await readObject(http, allocator);
  const name = isRecord(object.metadata) && typeof object.metadata.name === "string" ? object.metadata.name : "";
  const posted = readPosted(object, namespace);
  if (!posted.ok) return { status: 422, body: invalidStatus(posted.causes, name) };
  const { allocation, deprecated, warnings } = posted;
  const { options, causes } = readOptions(
    inHeaders(headersOf(http)),
    inAnnotations(allocation.metadata.annotations, "metadata.annotations"),
  );
  if (causes.length > 0) return { status: 422, body: invalidStatus(causes, name), warnings };
  if (queryOf(http).has("dryRun")) {
    const message = "a GameServerAllocation has no dry run; it is valid, and no server was taken";
    return { status: 400, body: failureStatus(400, "BadRequest", message), warnings };
  }
  let outcome: AllocationOutcome;
  try {
    outcome = await allocate(allocator, allocation, options, signal);
  } catch (error) {
    if (!(error instanceof InvalidRequestError)) throw error;
    return { status: 422, body: invalidStatus(error.causes.map(withResourcePath), name), warnings };
  }
  const result = allocationResult(allocation, outcome, clock.now());
  const { apiVersion, kind, status } = result;
  // As in Agones, another cluster's answer has no spec. The name is there for kubectl to print.
  if (status.source && status.source !== "local") {
    return { status: 201, body: { apiVersion, kind, metadata: { name: status.gameServerName }, status }, warnings };
  }
  return { status: 201, body: { ...result, spec: { ...deprecated, ...result.spec } }, warnings };
}

/** kubectl prints these. A header holds only printable ASCII. */
const warningHeader = (text: string): string =>
  `299 - ${JSON.stringify(text.slice(0, MAX_WARNING_LENGTH).replace(/[^\x20-\x7e]/g, "?"))}`;

function sendResponse(
  response: HttpResponse,
  { status, body, warnings = [] }: ResourceResponse,
  accept?: string,
): void {
  if (warnings.length > 0) response.setHeader("warning", warnings.slice(0, MAX_WARNINGS).map(warningHeader));
  if (typeof body === "string") {
    send(response, status, "text/plain; charset=utf-8", `${body}\n`);
  } else if (mediaTypes(accept).find((type) => type === JSON_TYPE || type === YAML_TYPE) === YAML_TYPE) {
    // Kubernetes reads YAML 1.1, in which a bare `yes` is not text.
    send(response, status, YAML_TYPE, stringifyYaml(body, { compat: "yaml-1.1", aliasDuplicateObjects: false }));
  } else {
    send(response, status, JSON_TYPE, stringifyJson(body));
  }
}

/** The API server has authorized the user already, so `isFrontProxy` is the only check. */
export function resourceHandler(
  allocator: Allocator,
  clock: Clock,
  isFrontProxy: (request: HttpRequest) => boolean,
): Handler {
  async function route(request: HttpRequest, signal: AbortSignal): Promise<ResourceResponse> {
    if (!isFrontProxy(request)) {
      return {
        status: 401,
        body: failureStatus(401, "Unauthorized", "only Kubernetes's API server may call this port"),
      };
    }
    const path = pathOf(request);
    // This sends the API server to the older form of discovery, which is the one served here.
    if (path === "/apis") return { status: 406, body: `ask for /apis/${API_VERSION}` };
    const document = DOCUMENTS.get(path);
    if (document && request.method !== "GET") return { status: 405, body: "use GET" };
    if (document) return { status: 200, body: document };
    const namespace = COLLECTION.exec(path)?.[1];
    if (!namespace) return { status: 404, body: "not found" };
    if (request.method !== "POST") return { status: 405, body: "a GameServerAllocation can only be created" };
    return create(allocator, clock, namespace, request, signal);
  }
  return (request, response) => {
    route(request, callerSignal(response))
      .catch((error: unknown): ResourceResponse => ({ status: 500, body: messageOf(error) }))
      .then((result) => sendResponse(response, result, request.headers.accept))
      .catch(() => response.destroy());
  };
}
