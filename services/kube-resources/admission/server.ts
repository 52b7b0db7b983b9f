import { fastify } from "fastify";
import { z } from "zod";
import { invalid } from "../../../shared/agones/metadata.ts";
import { listen } from "../../../shared/service/listen.ts";
import type { RunningService, ServiceContext } from "../../../shared/service/service.ts";
import { watchTls } from "../../../shared/service/tls.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { parseJson } from "../../../shared/support/json.ts";
import type { Syncing } from "../syncing.ts";
import { type AdmissionRequest, mutate, refusal, type Verdict, validate } from "./review.ts";
import { awaitSizeLeft } from "./size-left.ts";
import { withWarnings } from "./warnings.ts";

/** The API server takes 3 MiB in a request, and a review holds the old object too. */
export const MAX_REVIEW_BYTES = 8 * 1024 * 1024;
/** The longest that an API server can be set to wait. */
const REQUEST_WITHIN_MS = 30_000;

const submitted = z.looseObject({ metadata: z.looseObject({}) }).nullish();
const reviewSchema = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.string(),
    object: submitted,
    oldObject: submitted,
  }),
});

/** Undefined if the text is no AdmissionReview. */
async function answer(text: string, decide: (request: AdmissionRequest) => Verdict | Promise<Verdict>) {
  let review: unknown;
  let fault: string | undefined;
  try {
    review = parseJson(text);
  } catch (error) {
    fault = messageOf(error);
  }
  // What is JSON but beyond our limits is still owed a refusal that names the cause.
  const request = reviewSchema.safeParse(review ?? leniently(text)).data?.request;
  if (!request) return undefined;
  const verdict = fault
    ? refusal({ metadata: {} }, [invalid("", fault)])
    : await decide((review as { request: AdmissionRequest }).request);
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid: request.uid, ...verdict } };
}

function leniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Nothing is started without `admission.tlsDirectory`. */
export async function serveAdmission(
  { settings, logger, reader, failing }: Pick<ServiceContext, "settings" | "logger" | "reader" | "failing">,
  syncing: Pick<Syncing, "settle">,
): Promise<RunningService | undefined> {
  const { "admission.host": host, "admission.port": port, "admission.tlsDirectory": directory } = settings;
  if (!directory) return undefined;
  const tls = await watchTls({ directory, setting: "admission.tlsDirectory", logger, failing });
  const server = fastify({ https: tls.options, bodyLimit: MAX_REVIEW_BYTES, requestTimeout: REQUEST_WITHIN_MS });
  tls.attach(server.server);
  // As text, because the built-in parser would round an int64.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("application/json", { parseAs: "string" }, (_request, text, done) => done(null, text));
  server.addHook("onError", async (_request, _reply, error) => logger.warn({ err: error }, "a review failed"));
  const maxListItems = settings["gameservers.maxListItems"];
  const fill = (request: AdmissionRequest) => mutate(request, maxListItems);
  const advise = async (request: AdmissionRequest) => {
    await awaitSizeLeft(reader, syncing, request);
    return withWarnings(reader.state, request, validate(request, maxListItems));
  };
  for (const [path, decide] of Object.entries({ "/mutate": fill, "/validate": advise })) {
    server.post(path, async ({ body }, reply) => {
      const review = await answer(String(body), decide);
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
