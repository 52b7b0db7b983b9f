import { grpcListeners } from "./grpc.ts";
import type { CommonOptions } from "./options.ts";
import type { Ports } from "./ports.ts";
import { restServer } from "./rest.ts";
import type { Sdk } from "./sdk.ts";

/** Serves the SDK over gRPC and REST, and resolves with where. */
export const openFronts = async (sdk: Sdk, ports: Ports, { address, grpcPort, httpPort }: CommonOptions) => ({
  grpc: await ports.open(grpcListeners(sdk), address, grpcPort, "--grpc-port"),
  http: `http://${await ports.open(() => restServer(sdk), address, httpPort, "--http-port")}`,
});
