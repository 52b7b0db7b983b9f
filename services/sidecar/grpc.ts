// The SDK over gRPC.
import { createServer, type Server as NetServer } from "node:net";
import {
  type handleClientStreamingCall,
  type handleServerStreamingCall,
  Server,
  ServerCredentials,
  type UntypedHandleCall,
} from "@grpc/grpc-js";
import type { SdkRequest } from "../../shared/domain/sdk-call.ts";
import { SDK as AlphaSDK } from "../../shared/protos/generated/alpha_pb.ts";
import { SDK as BetaSDK } from "../../shared/protos/generated/beta_pb.ts";
import {
  type Duration,
  type Empty,
  type GameServer,
  type KeyValue,
  SDK,
} from "../../shared/protos/generated/sdk_pb.ts";
import { grpcStatus, serviceDefinition, unary } from "../../shared/rpc/grpc.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { mapValues } from "../../shared/support/records.ts";
import { alphaCalls, betaCalls } from "./count-calls.ts";
import { MAX_REQUEST_BYTES, type Sdk } from "./sdk.ts";

const unaryHandlers = (calls: Record<string, (request: never, signal: CancelSignal) => Promise<object>>) =>
  mapValues(calls, (call) => unary(call) as UntypedHandleCall);

/** Returns a function that makes a listener, as one gRPC server may have to answer on several addresses. */
export function grpcListeners(sdk: Sdk): () => NetServer {
  const change = <Input>(toRequest: (input: Input) => SdkRequest) =>
    unary(async (input: Input, signal) => {
      await sdk.change(toRequest(input), signal);
      return {};
    });
  const health: handleClientStreamingCall<Empty, object> = (call, callback) => {
    call.on("data", () => sdk.ping());
    call.once("end", () => callback(null, {}));
  };
  const watchGameServer: handleServerStreamingCall<Empty, GameServer> = (call) => {
    try {
      const stop = sdk.watch((gameServer) => new Promise((resolve) => call.write(gameServer, resolve)));
      call.once("cancelled", stop);
      if (call.cancelled) stop();
    } catch (error) {
      call.emit("error", grpcStatus(error));
    }
  };
  const server = new Server({ "grpc.max_receive_message_length": MAX_REQUEST_BYTES, "grpc.enable_channelz": 0 });
  server.addService(serviceDefinition(SDK), {
    ready: change(() => ({ kind: "ready" })),
    allocate: change(() => ({ kind: "allocate" })),
    shutdown: change(() => ({ kind: "shutdown" })),
    reserve: change(({ seconds }: Duration) => ({ kind: "reserve", seconds: String(seconds) })),
    setLabel: change(({ key, value }: KeyValue) => ({ kind: "label", key, value })),
    setAnnotation: change(({ key, value }: KeyValue) => ({ kind: "annotation", key, value })),
    getGameServer: unary(() => sdk.read()),
    health,
    watchGameServer,
  });
  server.addService(serviceDefinition(AlphaSDK), unaryHandlers(alphaCalls(sdk)));
  server.addService(serviceDefinition(BetaSDK), unaryHandlers(betaCalls(sdk)));
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  return () => createServer({ noDelay: true }, (socket) => injector.injectConnection(socket));
}
