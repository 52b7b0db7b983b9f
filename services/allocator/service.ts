import { listen } from "../../shared/service/listen.ts";
import type { ServiceContext, StartService } from "../../shared/service/service.ts";
import { type LiveTls, watchTls } from "../../shared/service/tls.ts";
import { Allocator } from "./allocator.ts";
import { exposureOf, sharesPort } from "./exposure.ts";
import { allocateShortcut, grpcHandler, isGrpc } from "./fronts/grpc.ts";
import { addShortcut, type Handler, type Port, plainHttp1Port, plainHttp2Port, tlsPort } from "./fronts/ports.ts";
import { answerTheApi, restHandler } from "./fronts/rest.ts";
import { type OnStop, STOP_GRACE_MS } from "./stopping.ts";

async function certificates({ settings, logger, failing }: ServiceContext): Promise<LiveTls | undefined> {
  const exposure = exposureOf(settings);
  if (exposure === "plaintext") return undefined;
  const folder = (setting: "allocator.tlsDirectory" | "allocator.clientCaDirectory") => ({
    directory: settings[setting],
    setting,
  });
  const clientCas = exposure === "mtls" ? folder("allocator.clientCaDirectory") : undefined;
  return watchTls({ ...folder("allocator.tlsDirectory"), clientCas, logger, failing });
}

async function serveClients(allocator: Allocator, context: ServiceContext, onStop: OnStop) {
  const { settings } = context;
  const tls = await certificates(context);
  onStop(() => tls?.stop());
  const stopping = new AbortController();
  onStop(() => stopping.abort());
  const grpc = grpcHandler(allocator, context, stopping.signal);
  const rest = restHandler(allocator);

  function open(setting: "allocator.grpcPort" | "allocator.httpPort", handle: Handler, plain: typeof plainHttp1Port) {
    const secure = tls && tlsPort(tls.options, handle);
    if (secure) tls.attach(secure);
    const port: Port = secure ?? plain(handle);
    if (setting === "allocator.grpcPort") addShortcut(port, allocateShortcut(allocator));
    onStop(() => port.close(STOP_GRACE_MS));
    return listen(port.server, settings["allocator.host"], settings[setting], setting);
  }
  const either: Handler = (request, response) => (isGrpc(request) ? grpc : rest)(request, response);
  const isShared = sharesPort(settings);
  if (isShared && !tls) {
    context.logger.warn("without TLS, one port serves REST alone; for gRPC, give allocator.grpcPort another number");
    return { allocatorHttp: `http://${await open("allocator.httpPort", rest, plainHttp1Port)}`, allocatorGrpc: "" };
  }
  const allocatorGrpc = await open("allocator.grpcPort", isShared ? either : grpc, plainHttp2Port);
  const http = isShared ? allocatorGrpc : await open("allocator.httpPort", rest, plainHttp1Port);
  return { allocatorHttp: `${tls ? "https" : "http"}://${http}`, allocatorGrpc };
}

export const start: StartService = async (context) => {
  const allocator = new Allocator(context);
  const stops: (() => unknown)[] = [];
  const onStop: OnStop = (stop) => stops.push(stop);
  const stop = async () => {
    allocator.endWaiting();
    await Promise.all(stops.splice(0).map((end) => end()));
    await allocator.stop();
  };
  try {
    const endpoints = await serveClients(allocator, context, onStop);
    const extension = context.settings["allocator.extensionTlsDirectory"]
      ? await (await import("./extension.ts")).serveExtension(allocator, context, onStop)
      : undefined;
    onStop(answerTheApi(allocator, context));
    return {
      endpoints: { ...endpoints, ...(extension && { allocatorExtension: extension.url }) },
      notReadyReason: () => extension?.notReadyReason(),
      metrics: () => allocator.metrics.text(),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
};
