// Reads the api's streamed responses, which are JSON Lines.
import type { IncomingMessage } from "node:http";
import { UserError } from "../../../shared/support/errors.ts";
import { ApiError, brokenResponseError, type RequestOptions, request } from "./client.ts";
import type { Stack } from "./endpoints.ts";

/** The api sends an empty line every 5 s, so this much silence means that the connection is dead. */
const SILENCE_TIMEOUT_MS = 20_000;

interface LineStream {
  logId: string;
  /** Each is the text of one JSON value. Reading them throws unless the stream ends as the api meant it to. */
  lines: AsyncIterable<string>;
}

// `readline` would not do: it reads ahead, and on newer Node it also splits at U+2028, which JSON leaves unescaped.
async function* splitLines(message: IncomingMessage): AsyncGenerator<string> {
  const startTimer = () => setTimeout(() => message.destroy(new Error("the api fell silent")), SILENCE_TIMEOUT_MS);
  let timer = startTimer();
  let partialLine = "";
  try {
    for await (const chunk of message.setEncoding("utf8") as AsyncIterable<string>) {
      // The timer is stopped while the consumer works, since a slow consumer says nothing about the api.
      clearTimeout(timer);
      const lines = chunk.split("\n");
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop() ?? "";
      yield* lines;
      timer = startTimer();
    }
    if (partialLine) throw new Error("its last line is incomplete");
  } catch (error) {
    throw brokenResponseError(error);
  } finally {
    clearTimeout(timer);
    message.destroy();
  }
}

/** Drops heartbeats, and throws at the line by which the api reports a failure. */
async function* dataLines(lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const line of lines) {
    if (line.startsWith('{"error":')) {
      const { error } = JSON.parse(line);
      throw new ApiError(error.code, error.message);
    }
    if (line) yield line;
  }
}

export async function requestLines(
  stack: Stack,
  path: string,
  query?: RequestOptions["query"],
  options: Pick<RequestOptions, "method" | "signal"> = {},
): Promise<LineStream> {
  const { message } = await request(stack, path, { ...options, query });
  const logId = message.headers["matchyard-log"];
  if (typeof logId !== "string") {
    message.destroy();
    throw new UserError(`${stack.api} did not answer as Matchyard's api does`);
  }
  return { logId, lines: dataLines(splitLines(message)) };
}
