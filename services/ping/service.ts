import type { AddressInfo } from "node:net";
import { hostPort, listen } from "../../shared/service/listen.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { pingServer } from "./http.ts";
import { openEcho, type PingContext } from "./udp.ts";

/** It asks for no part of the log, so that it can run without NATS. */
export async function start(context: PingContext): Promise<RunningService> {
  const { settings, clock } = context;
  const server = pingServer(settings, clock);
  const closeHttp = () => server.close().closeAllConnections();
  const http = await listen(server, settings["ping.host"], settings["ping.httpPort"], "ping.httpPort");
  // If the host is a name, both listen on the same one of its addresses.
  const { address } = server.address() as AddressInfo;
  const echo = await openEcho(context, address).catch((error: unknown) => {
    closeHttp();
    throw error;
  });
  return {
    endpoints: { pingHttp: `http://${http}`, pingUdp: hostPort(address, echo.address().port) },
    async stop() {
      closeHttp();
      await new Promise<void>((resolve) => echo.close(resolve));
    },
  };
}
