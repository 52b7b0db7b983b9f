// The OpenAPI document, which zod-openapi derives from the routes' schemas. It is loaded only when someone asks for it.
import { z } from "zod";
import {
  createDocument,
  type oas31,
  type ZodOpenApiContentObject,
  type ZodOpenApiOperationObject,
  type ZodOpenApiOverride,
  type ZodOpenApiPathsObject,
} from "zod-openapi";
import { podTemplate } from "../../shared/agones/pod-schema.ts";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { mapValues } from "../../shared/support/records.ts";
import { failureSchema } from "./errors.ts";
import { EVENT_STREAM, JSON_LINES } from "./framing.ts";
import type { Access, Content, Operation } from "./route.ts";

// This is by far the largest schema, and three kinds hold it. With an id, it is written once and referred to.
z.globalRegistry.add(podTemplate, { id: "PodTemplate" });

const JSON_TYPE = "application/json";

const STREAM_DESCRIPTIONS: Record<string, string> = {
  [EVENT_STREAM]: "Server-sent events. `x-itemSchema` is the data of each message.",
  [JSON_LINES]: "A JSON value a line, as in `x-itemSchema`, and empty lines.",
};

const SECURITY_SCHEMES = {
  token: { type: "http", scheme: "bearer", description: "The setting api.token." },
  readToken: { type: "http", scheme: "bearer", description: "The setting api.readToken." },
  matchmakerToken: { type: "http", scheme: "bearer", description: "The token of one of api.matchmakers." },
  sidecarToken: { type: "http", scheme: "bearer", description: "What createSidecarToken gives." },
} as const;

const SECURITY: Record<Access, oas31.SecurityRequirementObject[]> = {
  public: [],
  read: [{ token: [] }, { readToken: [] }],
  write: [{ token: [] }],
};

/** This one has no route: Node hands a WebSocket upgrade to the relay before Fastify sees it. */
const CONNECT_SIDECAR: ZodOpenApiOperationObject = {
  operationId: "connectSidecar",
  summary: "The WebSocket of a dev server's sidecar, relayed to the sdk-gateway",
  security: [{ sidecarToken: [] }],
  responses: { 101: { description: "The WebSocket is open." }, default: { description: "It was refused." } },
};

const mediaTypes = (content: Content): ZodOpenApiContentObject => mapValues(content, (schema) => ({ schema }));

function describeOperation(operation: Operation): ZodOpenApiOperationObject {
  const { params, query, headers = {}, body, response, relayedError, matchmakerRight } = operation;
  const consumes = body ? { [JSON_TYPE]: body } : operation.consumes;
  const produces = response ? { [JSON_TYPE]: response } : (operation.produces ?? {});
  const error = relayedError ? z.union([failureSchema, relayedError]) : failureSchema;
  const header = z.object(mapValues(headers, (description) => z.string().optional().describe(description)));
  return {
    operationId: operation.id,
    summary: operation.summary,
    security: [...SECURITY[operation.access], ...(matchmakerRight ? [{ matchmakerToken: [matchmakerRight] }] : [])],
    requestParams: { path: params ?? z.object(), query: query ?? z.object(), header },
    requestBody: consumes && { required: true, content: mediaTypes(consumes) },
    responses: {
      200: { description: "Done.", content: mediaTypes(produces) },
      default: { description: "Refused or failed.", content: mediaTypes({ [JSON_TYPE]: error }) },
    },
  };
}

const NULL_SCHEMA = { type: "null" } as const;

/** Makes each object's schema say what the api really accepts and sends. */
const adjustObjectSchema: ZodOpenApiOverride = ({ zodSchema, jsonSchema, io, path }) => {
  if (!(zodSchema instanceof z.ZodObject)) return;
  if (io === "output") {
    // Responses are not parsed, so only a strict object promises to have no other fields.
    if (!zodSchema.def.catchall) delete jsonSchema.additionalProperties;
    return;
  }
  // The outermost object is zod-openapi's own list of parameters and bodies.
  if (path.length === 0) return;
  // In a request's body, null stands for a field that is left out, as it does in Kubernetes.
  const { properties = {}, required = [] } = jsonSchema;
  for (const [name, property] of Object.entries(properties)) {
    if (typeof property !== "object" || required.includes(name) || property.anyOf?.includes(NULL_SCHEMA)) continue;
    properties[name] = { anyOf: [property, NULL_SCHEMA] };
  }
};

/** OpenAPI 3.1 cannot describe the items of a stream, so their schema moves to an extension. */
function moveItemSchemas(response: oas31.ResponseObject): void {
  for (const [type, media] of Object.entries(response.content ?? {})) {
    const description = STREAM_DESCRIPTIONS[type];
    if (!description) continue;
    media["x-itemSchema"] = media.schema;
    media.schema = { type: "string", description };
  }
}

export function openApiDocument(operations: Iterable<Operation>): oas31.OpenAPIObject {
  const paths: ZodOpenApiPathsObject = { [SIDECAR_PATH]: { get: CONNECT_SIDECAR } };
  for (const operation of operations) {
    const path = operation.url.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describeOperation(operation) };
  }
  const document = createDocument(
    {
      openapi: "3.1.0",
      info: { title: "Matchyard", version: "1", description: "The api of a control plane for dedicated game servers." },
      paths,
      components: { securitySchemes: SECURITY_SCHEMES },
    },
    { override: adjustObjectSchema },
  );
  for (const { get, post } of Object.values(document.paths ?? {})) {
    for (const operation of [get, post]) {
      const success = operation?.responses?.[200];
      if (success) moveItemSchemas(success);
    }
  }
  return document;
}
