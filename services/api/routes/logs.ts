// What a game server's containers have printed. That can hold secrets, so it takes the full token, and is therefore a
// POST: every GET is open to the read-only token.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { withoutOutput } from "../../../shared/domain/game-output.ts";
import { isDevServer, isLive } from "../../../shared/domain/game-server.ts";
import { keyOfTarget, notFoundMessage, type ResourceTarget } from "../../../shared/domain/view-kinds.ts";
import type { Head } from "../../../shared/log/log.ts";
import { isSidecar, OutputError, type OutputRequest } from "../../../shared/service/output-protocol.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { sleep } from "../../../shared/support/clock.ts";
import { Refusal } from "../errors.ts";
import { JSON_LINES } from "../framing.ts";
import { lastKnownServer, lastOutputOf } from "../last-output.ts";
import { requestOutput } from "../output-client.ts";
import { booleanParameter, objectParameters } from "../parameters.ts";
import { failureLine } from "../response-schemas.ts";
import { route } from "../route.ts";
import type { StreamPool } from "../streams.ts";

/** As long as kubectl waits for a pod to run. */
const START_WITHIN_MS = 20_000;
const RETRY_MS = 250;

const logsQuery = objectParameters.query.extend({
  container: z.string().optional().describe("A container's name, or `sidecar`. The game's if absent."),
  tail: z
    .string()
    .regex(/^\d{1,10}$/, "must be a whole number")
    .transform(Number)
    .optional()
    .describe("Only this many of the last lines."),
  follow: booleanParameter.optional().describe("Whether to go on until the container ends."),
  previous: booleanParameter.optional().describe("Whether the last run that has ended is meant."),
});

const logLine = z.union([
  z.strictObject({ base64: z.string().describe("The next bytes of the output.") }),
  z.strictObject({ note: z.string().describe("A remark for people, such as that the output is incomplete.") }),
]);
export type LogLine = z.infer<typeof logLine>;

export function logRoutes(server: FastifyInstance, context: ServiceContext, watches: StreamPool): void {
  const { reader, nats, clock } = context;

  async function openOnceStarted(request: OutputRequest, signal: AbortSignal): Promise<AsyncIterable<string>> {
    const deadlineMs = clock.monotonic() + START_WITHIN_MS;
    for (;;) {
      try {
        return await requestOutput(nats, request, signal);
      } catch (error) {
        if (!(error instanceof OutputError) || error.fault !== "notStarted") throw error;
        const gameServer = reader.state.server(request.key);
        if (!gameServer || !isLive(gameServer)) throw new OutputError("gone", error.message);
        if (!request.follow || signal.aborted || clock.monotonic() > deadlineMs) throw error;
        await sleep(clock, RETRY_MS, signal);
      }
    }
  }

  async function* linesFromLog(
    target: ResourceTarget,
    { key, container, tail }: OutputRequest,
    head: Head,
    signal: AbortSignal,
  ): AsyncGenerator<LogLine> {
    const gameServer = await lastKnownServer(context, head, key, signal);
    if (!gameServer) throw new Refusal("NotFound", notFoundMessage(target));
    const isGame = !isSidecar(container) && (container ?? gameServer.spec.container) === gameServer.spec.container;
    const output = isGame ? lastOutputOf(gameServer) : undefined;
    if (output === undefined) {
      const ending = gameServer.ending && withoutOutput(gameServer.ending);
      const cause = ending ? `; it ended with ${ending.reason}: ${ending.message}` : "";
      throw new Refusal("Gone", `no pod of ${target.name} has that output, and the log holds none of it${cause}`);
    }
    yield { note: `The pod of ${target.name} is gone. This is only the last output that the log holds, as one line.` };
    if (tail !== 0) yield { base64: Buffer.from(`${output}\n`).toString("base64") };
  }

  function asRefusal(error: unknown, { name }: ResourceTarget): unknown {
    if (!(error instanceof OutputError)) return error;
    if (error.fault === "notStarted") return new Refusal("Conflict", `${name} is waiting to start: ${error.message}`);
    const reason = error.fault === "invalid" ? "Invalid" : "Unavailable";
    return new Refusal(reason, `cannot read the output of ${name}: ${error.message}`);
  }

  /** All of this comes after the headers, so that heartbeats cover the wait for a start and the search of the log. */
  async function* lines(target: ResourceTarget, request: OutputRequest, head: Head, signal: AbortSignal) {
    try {
      for await (const base64 of await openOnceStarted(request, signal)) yield { base64 };
    } catch (error) {
      if (!(error instanceof OutputError) || error.fault !== "gone") throw asRefusal(error, target);
      yield* linesFromLog(target, request, head, signal);
    }
  }

  route(
    server,
    {
      method: "POST",
      url: "/v1/:kind/:name/logs",
      access: "write",
      id: "readLogs",
      summary: "What a game server's container has printed, even if the server has just been deleted",
      params: objectParameters.params,
      query: logsQuery,
      produces: { [JSON_LINES]: z.union([logLine, failureLine]) },
    },
    async ({ params, query: { namespace, ...wanted }, reply }) => {
      if (params.kind !== "gs") throw new Refusal("Invalid", "only a game server has logs");
      const target = { ...params, namespace };
      await watches.send(reply, async (signal) => {
        const head = await reader.catchUp();
        const request = { key: keyOfTarget(target), position: head.position, ...wanted };
        const gameServer = reader.state.server(request.key);
        if (gameServer && isDevServer(gameServer)) {
          throw new Refusal("Invalid", `${target.name} is a dev server, so its output is wherever you started it`);
        }
        return { head, lines: lines(target, request, head, signal) };
      });
    },
  );
}
