import type { IncomingMessage } from "node:http";
import { EmptySchema } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { messageFromJson } from "../../shared/rpc/json.ts";
import { endOfObject } from "../../shared/rpc/json-objects.ts";
import { jsonIn } from "../../shared/rpc/rest.ts";

export const MAX_PING_LENGTH = 4_096;

/** Each JSON object in the body is a ping, counted as it comes: a game may keep one request open. Resolves with how many. */
export async function readPings(request: IncomingMessage, ping: () => void): Promise<number> {
  let count = 0;
  const take = (bytes: Buffer) => {
    const json = jsonIn(bytes);
    if (json === undefined) return;
    messageFromJson(EmptySchema, json);
    count += 1;
    ping();
  };
  let rest = Buffer.alloc(0);
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    rest = Buffer.concat([rest, chunk]);
    for (;;) {
      const end = endOfObject(rest.subarray(0, MAX_PING_LENGTH));
      if (end === undefined) break;
      take(rest.subarray(0, end));
      rest = rest.subarray(end);
    }
    if (rest.length > MAX_PING_LENGTH) {
      throw new RpcError(Code.InvalidArgument, `a ping is longer than ${MAX_PING_LENGTH} bytes`, 413);
    }
  }
  take(rest);
  return count;
}
