// Starts the allocator, and opens each way to reach it: gRPC, REST, Kubernetes's API server and our own api.
import { ServerCredentials } from "@grpc/grpc-js";
import { listen } from "../../shared/service/listen.ts";
import type { ServiceContext, StartService } from "../../shared/service/service.ts";
import { type LiveTls, watchTls } from "../../shared/service/tls.ts";
import { Allocator } from "./allocator.ts";
import { exposureOf, sharesPort } from "./exposure.ts";
import { createGrpcServer } from "./fronts/grpc.ts";
import {
  type OnStop,
  type Port,
  plainGrpcPort,
  plainHttpPort,
  type TlsPort,
  tlsGrpcPort,
  tlsHttpPort,
} from "./fronts/ports.ts";
import { restHandler, serveRelayedRequests } from "./fronts/rest.ts";
import { grpcOrRest } from "./fronts/shared-port.ts";

type PortSetting = "allocator.grpcPort" | "allocator.httpPort";

/** Resolves with undefined if the allocator serves plain text. */
async function watchCertificates({ settings, logger, failing }: ServiceContext): Promise<LiveTls | undefined> {
  const exposure = exposureOf(settings);
  if (exposure === "plaintext") return undefined;
  const folder = (setting: "allocator.tlsDirectory" | "allocator.clientCaDirectory") => ({
    directory: settings[setting],
    setting,
  });
  const clientCas = exposure === "mtls" ? folder("allocator.clientCaDirectory") : undefined;
  return watchTls({ ...folder("allocator.tlsDirectory"), clientCas, logger, failing });
}

/** Opens the gRPC and REST ports, and resolves with their addresses. */
async function serveClients(allocator: Allocator, context: ServiceContext, onStop: OnStop) {
  const { settings, logger } = context;
  const tls = await watchCertificates(context);
  onStop(() => tls?.stop());
  const stopping = new AbortController();
  onStop(() => stopping.abort());
  const grpcServer = createGrpcServer(allocator, context, stopping.signal);
  // The ports see to TLS, so grpc-js gets connections that are already decrypted.
  const grpc = grpcServer.createConnectionInjector(ServerCredentials.createInsecure());
  const rest = restHandler(allocator);

  function open(setting: PortSetting, port: Port | TlsPort): Promise<string> {
    if ("setSecureContext" in port) tls?.attach(port);
    onStop(() => port.close());
    return listen(port.server, settings["allocator.host"], settings[setting], setting);
  }

  if (!sharesPort(settings)) {
    const grpcAddress = await open("allocator.grpcPort", tls ? tlsGrpcPort(tls.options, grpc) : plainGrpcPort(grpc));
    const httpAddress = await open("allocator.httpPort", tls ? tlsHttpPort(tls.options, rest) : plainHttpPort(rest));
    return { allocatorHttp: `${tls ? "https" : "http"}://${httpAddress}`, allocatorGrpc: grpcAddress };
  }
  if (tls) {
    const address = await open("allocator.grpcPort", tlsHttpPort(tls.options, grpcOrRest(grpc, rest)));
    return { allocatorHttp: `https://${address}`, allocatorGrpc: address };
  }
  logger.warn("without TLS, one port serves REST alone; for gRPC, give allocator.grpcPort another number");
  const address = await open("allocator.httpPort", plainHttpPort(rest));
  return { allocatorHttp: `http://${address}`, allocatorGrpc: "" };
}

async function serveExtensionIfOn(allocator: Allocator, context: ServiceContext, onStop: OnStop) {
  if (!context.settings["allocator.extensionTlsDirectory"]) return undefined;
  const { serveExtension } = await import("./extension.ts");
  return serveExtension(allocator, context, onStop);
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
    const extension = await serveExtensionIfOn(allocator, context, onStop);
    onStop(serveRelayedRequests(allocator, context));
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
