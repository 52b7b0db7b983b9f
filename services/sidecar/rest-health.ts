import type { IncomingMessage } from "node:http";
import { EmptySchema } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { messageFromJson, parseJson } from "../../shared/rpc/json.ts";

export const MAX_PING_LENGTH = 4_096;

/** Cuts a stream of JSON objects apart as they arrive. */
class ObjectSplitter {
  rest = "";
  #depth = 0;
  #inString = false;
  #escaped = false;

  *feed(chunk: string): Generator<string> {
    for (const character of chunk) {
      if (this.rest === "" && character.trim() === "") continue;
      this.rest += character;
      if (this.rest.length > MAX_PING_LENGTH) {
        throw new RpcError(Code.InvalidArgument, `a ping is longer than ${MAX_PING_LENGTH} characters`, 413);
      }
      if (this.#escaped) this.#escaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = character === "\\";
      else if (character === "{") this.#depth += 1;
      else if (character === "}" && --this.#depth <= 0) {
        yield this.rest;
        this.rest = "";
      }
    }
  }
}

/** Each JSON value in the body is a ping, counted as it comes: a game may keep one request open. Resolves with how many. */
export async function readPings(request: IncomingMessage, ping: () => void): Promise<number> {
  const splitter = new ObjectSplitter();
  let count = 0;
  const take = (text: string) => {
    messageFromJson(EmptySchema, parseJson(text));
    count += 1;
    ping();
  };
  for await (const chunk of request.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
    for (const text of splitter.feed(chunk)) take(text);
  }
  if (splitter.rest) take(splitter.rest);
  return count;
}
