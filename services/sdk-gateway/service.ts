import { WebSocketServer } from "ws";
import { MAX_CALL_BYTES } from "../../shared/sdk/protocol.ts";
import { listen, refuseUpgrade } from "../../shared/service/listen.ts";
import type { StartService } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { http } from "../../shared/support/http.ts";
import { admit, openAuthenticator } from "./admission.ts";
import { SidecarConnections } from "./connections.ts";
import type { Admission } from "./rules/pod-token.ts";

export const start: StartService = async (context) => {
  const { settings, reader, logger } = context;
  const authenticator = await openAuthenticator(context);
  const connections = new SidecarConnections(context);
  const sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_CALL_BYTES });
  const server = http.createServer({ requestTimeout: 5_000 }, (_request, response) => {
    response.writeHead(426, { upgrade: "websocket", connection: "close" }).end("this port is for sidecars\n");
  });
  server.on("upgrade", async (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    const admission = await admit(request, authenticator, reader).catch(
      (error: unknown): Admission => ({ status: 503, why: messageOf(error) }),
    );
    if ("server" in admission) {
      sockets.handleUpgrade(request, socket, head, (opened) => connections.add(opened, admission.server));
    } else {
      logger.debug({ from: request.socket.remoteAddress, cause: admission.why }, "refused a connection");
      refuseUpgrade(socket, admission.status, admission.why);
    }
  });
  const address = await listen(server, settings["gateway.host"], settings["gateway.port"], "gateway.port");
  const unsubscribes = [
    reader.onRecord.add((record) => connections.observe(record)),
    // Without the log, a gateway is of no use. Once disconnected, its sidecars queue their calls and try another one.
    reader.onCurrent.add((isCurrent) => {
      if (!isCurrent) connections.disconnectAll();
    }),
  ];
  return {
    endpoints: { gateway: `http://${address}` },
    async stop() {
      for (const unsubscribe of unsubscribes) unsubscribe();
      sockets.close();
      server.close().closeAllConnections();
      connections.disconnectAll();
      authenticator.close();
    },
  };
};
