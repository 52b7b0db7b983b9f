import type { Msg } from "nats";
import { checkDrill, DRILL_SUBJECT, DrillError, type DrillReply } from "../../shared/local/drills.ts";
import type { CallOptions } from "../../shared/log/writer.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import type { Nodes } from "./nodes.ts";

/** Returns a function that stops the answering. */
export function answerDrills({ nats, logger }: ServiceContext, nodes: Nodes, patiently: CallOptions): () => void {
  async function perform(request: Msg): Promise<DrillReply> {
    try {
      const drill = checkDrill(request.json());
      nodes.change(drill);
      logger.info({ node: drill.node, drill: drill.type }, "node changed by a drill");
      // The node has changed, so the log must hear of it even if the caller gives up.
      return { position: await nodes.report(drill.node, patiently) };
    } catch (error) {
      if (error instanceof SyntaxError) return { fault: "invalid", message: "a drill must be JSON" };
      return { fault: error instanceof DrillError ? error.fault : "unavailable", message: messageOf(error) };
    }
  }
  const subscription = nats.subscribe(DRILL_SUBJECT, {
    queue: "local-runtime",
    callback(error, request) {
      if (error) return logger.error({ err: error }, "cannot listen for drills");
      perform(request)
        .then((reply) => request.respond(JSON.stringify(reply)))
        .catch((cause: unknown) => logger.warn({ cause: messageOf(cause) }, "cannot answer a drill"));
    },
  });
  return () => subscription.unsubscribe();
}
