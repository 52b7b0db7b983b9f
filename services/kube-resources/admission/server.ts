// The HTTPS server of the two admission webhooks.
import { fastify } from "fastify";
import { z } from "zod";
import { invalid } from "../../../shared/agones/metadata.ts";
import { activeAutoscaler, sizeLeftByAutoscaler } from "../../../shared/domain/autoscalers.ts";
import { fleetKey } from "../../../shared/domain/keys.ts";
import type { Reader } from "../../../shared/log/reader.ts";
import { listen } from "../../../shared/service/listen.ts";
import type { RunningService, ServiceContext } from "../../../shared/service/service.ts";
import { watchTls } from "../../../shared/service/tls.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { parseJson } from "../../../shared/support/json.ts";
import type { ResourceReconciler } from "../reconciler.ts";
import { type AdmissionRequest, type AdmissionResponse, mutate, refusal, validate } from "./review.ts";
import { withWarnings } from "./warnings.ts";

/** The API server takes 3 MiB in a request, and a review holds the old object too. */
export const MAX_REVIEW_BYTES = 8 * 1024 * 1024;
/** The longest that an API server can be set to wait. */
const REQUEST_WITHIN_MS = 30_000;
/** A request may wait twice for this long, which must fit in the time that the API server gives the scaling webhook. */
const SETTLE_WITHIN_MS = 750;

const submitted = z.looseObject({ metadata: z.looseObject({}) }).nullish();
const reviewSchema = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.string(),
    object: submitted,
    oldObject: submitted,
  }),
});

/** Resolves with undefined if the text is not an AdmissionReview. */
async function respondTo(
  text: string,
  decide: (request: AdmissionRequest) => AdmissionResponse | Promise<AdmissionResponse>,
) {
  let review: unknown;
  let parseError: string | undefined;
  try {
    review = parseJson(text);
  } catch (error) {
    parseError = messageOf(error);
  }
  // Valid JSON that our stricter parser rejects still gets a refusal that names the cause, which needs its UID.
  const request = reviewSchema.safeParse(review ?? parseLeniently(text)).data?.request;
  if (!request) return undefined;
  const response = parseError
    ? refusal({ metadata: {} }, [invalid("", parseError)])
    : await decide((review as { request: AdmissionRequest }).request);
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid: request.uid, ...response } };
}

function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Nothing is started without `admission.tlsDirectory`. */
export async function serveAdmission(
  { settings, logger, reader, failing }: Pick<ServiceContext, "settings" | "logger" | "reader" | "failing">,
  reconciler: Pick<ResourceReconciler, "settle">,
): Promise<RunningService | undefined> {
  const { "admission.host": host, "admission.port": port, "admission.tlsDirectory": directory } = settings;
  if (!directory) return undefined;
  const tls = await watchTls({ directory, setting: "admission.tlsDirectory", logger, failing });
  const server = fastify({ https: tls.options, bodyLimit: MAX_REVIEW_BYTES, requestTimeout: REQUEST_WITHIN_MS });
  tls.attach(server.server);
  // The body is taken as text, because the built-in parser would round an int64.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("application/json", { parseAs: "string" }, (_request, text, done) => done(null, text));
  server.addHook("onError", async (_request, _reply, error) => logger.warn({ err: error }, "a review failed"));
  const maxListItems = settings["gameservers.maxListItems"];
  const mutating = (request: AdmissionRequest) => mutate(request, maxListItems);
  const validating = async (request: AdmissionRequest) => {
    await waitForAutoscalersLastSize(reader, reconciler, request);
    return withWarnings(reader.state, request, validate(request, maxListItems));
  };
  for (const [path, decide] of Object.entries({ "/mutate": mutating, "/validate": validating })) {
    server.post(path, async ({ body }, reply) => {
      const review = await respondTo(String(body), decide);
      return review ? reply.send(review) : reply.code(400).send({ message: "the body is not an AdmissionReview" });
    });
  }
  await server.ready();
  const address = await listen(server.server, host, port, "admission.port").catch((error: unknown) => {
    tls.stop();
    throw error;
  });
  return {
    endpoints: { admission: `https://${address}` },
    async stop() {
      tls.stop();
      await new Promise((resolve) => server.server.close(resolve));
      await server.close();
    },
  };
}

/**
 * A fleet may be scaled the moment that its autoscaler is deleted, before the size that it left has been written to
 * `spec.replicas`. That write would undo the scaling, so it goes first, and the API server applies the request on top.
 */
async function waitForAutoscalersLastSize(
  reader: Reader,
  reconciler: Pick<ResourceReconciler, "settle">,
  request: AdmissionRequest,
) {
  const { resource, namespace = "", name = "", oldObject } = request;
  if (resource?.resource !== "fleets" || !oldObject) return;
  // Without the log, the request is still judged, as it is by a replica that has lost NATS.
  if (reader.isPaused) await reader.catchUp().catch(() => {});
  const key = fleetKey(namespace, name);
  const autoscaler = activeAutoscaler(reader.state, key);
  if (autoscaler) await reconciler.settle(autoscaler.key, SETTLE_WITHIN_MS);
  const fleet = reader.state.fleet(key);
  if (fleet && sizeLeftByAutoscaler(reader.state, fleet) !== undefined) await reconciler.settle(key, SETTLE_WITHIN_MS);
}
