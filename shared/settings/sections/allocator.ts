import { port, text } from "../define.ts";

export const allocator = {
  "allocator.host": text("127.0.0.1", "Where the allocator listens."),
  "allocator.grpcPort": port(8471, "The allocator's gRPC port."),
  "allocator.httpPort": port(8472, "The allocator's REST port."),
};
