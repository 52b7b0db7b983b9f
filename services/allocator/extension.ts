// The port of the aggregated API. Loaded only when it is on, as it brings the Kubernetes client with it.
import type { TLSSocket } from "node:tls";
import type { HttpRequest } from "../../shared/rpc/rest.ts";
import { listen } from "../../shared/service/listen.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { watchTls } from "../../shared/service/tls.ts";
import type { Allocator } from "./allocator.ts";
import { FrontProxy } from "./front-proxy.ts";
import { type OnStop, tlsHttpPort } from "./fronts/ports.ts";
import { resourceHandler } from "./fronts/resource.ts";

/** Does not wait for the API server: its absence must not hold up allocations by gRPC and REST. */
export async function serveExtension(allocator: Allocator, context: ServiceContext, onStop: OnStop) {
  const { settings, logger, clock, failing } = context;
  const setting = "allocator.extensionTlsDirectory";
  const pair = await watchTls({ directory: settings[setting], setting, logger, failing });
  onStop(() => pair.stop());
  const proxy = new FrontProxy(context);
  onStop(() => proxy.stop());

  const isFrontProxy = ({ socket }: HttpRequest): boolean => {
    const { subject } = (socket as TLSSocket).getPeerCertificate();
    return subject !== undefined && proxy.allows(String(subject.CN));
  };
  const options = () => ({ ...pair.options, ca: proxy.ca });
  const { server, close, setSecureContext } = tlsHttpPort(options(), resourceHandler(allocator, clock, isFrontProxy));
  onStop(close);
  const reload = () => setSecureContext(options());
  pair.attach({ setSecureContext: reload });
  proxy.onChange.add(reload);

  const port = "allocator.extensionPort";
  const address = await listen(server, settings["allocator.host"], settings[port], port);
  return { url: `https://${address}`, notReadyReason: () => proxy.notReadyReason };
}
