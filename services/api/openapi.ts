// The OpenAPI document, made from what the routes declare.
import { z } from "zod";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { failureSchema } from "./errors.ts";
import { EVENT_STREAM, JSON_LINES } from "./framing.ts";
import type { Content, Operation } from "./route.ts";

const JSON_TYPE = "application/json";
const ITEMS: Record<string, string> = {
  [EVENT_STREAM]: "Server-sent events. `x-itemSchema` is the data of each message.",
  [JSON_LINES]: "A JSON value a line, as in `x-itemSchema`, and empty lines.",
};
const SECURITY = { public: [], read: [{ token: [] }, { readToken: [] }], write: [{ token: [] }] };

const NULL = { type: "null" } as const;

const bearer = (description: string) => ({ type: "http", scheme: "bearer", description });

/** Node serves it as an upgrade, before any route is looked for. */
const SIDECAR = {
  operationId: "connectSidecar",
  summary: "The WebSocket of a dev server's sidecar, relayed to the sdk-gateway",
  security: [{ sidecarToken: [] }],
  responses: { 101: { description: "The WebSocket is open." }, default: { description: "It was refused." } },
};

/** The schemas of the document. One with an `id` is written once, and referred to. */
class Components {
  readonly schemas: Record<string, unknown> = {};
  #conversions = 0;

  /** In a request, null stands for a field that is left out. */
  convert(schema: z.ZodType, isRequest = false): z.core.JSONSchema.JSONSchema {
    const converted = z.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      override({ zodSchema, jsonSchema }) {
        if (zodSchema._zod.def.type === "bigint") Object.assign(jsonSchema, { type: "integer", format: "int64" });
        if (!isRequest) return;
        const { properties = {}, required = [] } = jsonSchema;
        for (const [name, property] of Object.entries(properties)) {
          if (typeof property !== "object" || required.includes(name) || property.anyOf?.includes(NULL)) continue;
          properties[name] = { anyOf: [property, NULL] };
        }
      },
    });
    // Zod names recursive schemas by counting, from 0 each time.
    const prefix = `Value${this.#conversions++}-`;
    const text = JSON.stringify(converted)
      .replaceAll("#/$defs/", "#/components/schemas/")
      .replaceAll("__schema", prefix);
    const { $schema: _dialect, $defs, ...rest } = JSON.parse(text);
    Object.assign(this.schemas, $defs);
    return rest;
  }
}

function parametersOf(components: Components, place: "path" | "query", schema: z.ZodType | undefined) {
  const { properties = {}, required = [] } = schema ? components.convert(schema) : {};
  return Object.entries(properties).map(([name, property]) => {
    const { description, ...schema } = typeof property === "object" ? property : {};
    return { name, in: place, required: place === "path" || required.includes(name), description, schema };
  });
}

function contentOf(components: Components, content: Content, isRequest = false) {
  const entries = Object.entries(content).map(([type, given]) => {
    const schema = components.convert(given, isRequest);
    const description = ITEMS[type];
    // OpenAPI 3.1 has no word for the items of a stream.
    return [type, description ? { schema: { type: "string", description }, "x-itemSchema": schema } : { schema }];
  });
  return Object.fromEntries(entries);
}

function describe(components: Components, operation: Operation) {
  const { id, summary, access, params, query, headers = {}, body, answer, foreignError } = operation;
  const consumes = body ? { [JSON_TYPE]: body } : operation.consumes;
  const produces = { ...(answer && { [JSON_TYPE]: answer }), ...operation.produces };
  const failure = foreignError ? z.union([failureSchema, foreignError]) : failureSchema;
  return {
    operationId: id,
    summary,
    security: SECURITY[access],
    parameters: [
      ...parametersOf(components, "path", params),
      ...parametersOf(components, "query", query),
      ...Object.entries(headers).map(([name, description]) => ({
        name,
        in: "header",
        description,
        schema: { type: "string" },
      })),
    ],
    requestBody: consumes && { required: true, content: contentOf(components, consumes, true) },
    responses: {
      200: { description: "Done.", content: contentOf(components, produces) },
      default: { description: "Refused or failed.", content: contentOf(components, { [JSON_TYPE]: failure }) },
    },
  };
}

export function openApiDocument(operations: readonly Operation[]): Record<string, unknown> {
  const components = new Components();
  const paths: Record<string, object> = { [SIDECAR_PATH]: { get: SIDECAR } };
  for (const operation of operations) {
    const path = operation.url.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describe(components, operation) };
  }
  const securitySchemes = {
    token: bearer("The setting api.token."),
    readToken: bearer("The setting api.readToken."),
    sidecarToken: bearer("What createSidecarToken gives."),
  };
  return {
    openapi: "3.1.0",
    info: { title: "Matchyard", version: "1", description: "The api of a control plane for dedicated game servers." },
    paths,
    components: { schemas: components.schemas, securitySchemes },
  };
}
