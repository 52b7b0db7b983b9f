import type { IncomingMessage } from "node:http";
import { UserError } from "../../../shared/support/errors.ts";
import { ApiError, brokeOff, type Call, request } from "./client.ts";
import type { Stack } from "./endpoints.ts";

/** The api sends an empty line every 5 s. */
const SILENT_FOR_MS = 20_000;

export interface Stream<Line = Record<string, unknown>> {
  logId: string;
  /** Where the log ended when the stream began. */
  position: number;
  lines: AsyncIterable<Line>;
}

// Not `readline`, which reads ahead, and on newer Node also splits at U+2028, which JSON leaves unescaped.
async function* textLines(response: IncomingMessage): AsyncGenerator<string> {
  const watch = () => setTimeout(() => response.destroy(new Error("the api fell silent")), SILENT_FOR_MS);
  let timer = watch();
  let partial = "";
  try {
    for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
      clearTimeout(timer);
      const lines = chunk.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      yield* lines;
      timer = watch();
    }
    if (partial) throw new Error("its last line is incomplete");
  } catch (error) {
    throw brokeOff(error);
  } finally {
    clearTimeout(timer);
    response.destroy();
  }
}

async function* untilFailure(lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const text of lines) {
    if (text.startsWith('{"error":')) {
      const { error } = JSON.parse(text);
      throw new ApiError(error.code, error.message);
    }
    if (text) yield text;
  }
}

async function* parsed(lines: AsyncIterable<string>): AsyncGenerator<Record<string, unknown>> {
  for await (const text of lines) yield JSON.parse(text);
}

/** One of the api's answers in JSON Lines. Reading `lines` throws if it does not end as the api meant it to. */
export async function openLines(stack: Stack, path: string, query?: Call["query"]): Promise<Stream<string>> {
  const { response } = await request(stack, path, { query });
  const logId = response.headers["matchyard-log"];
  if (typeof logId !== "string") {
    response.destroy();
    throw new UserError(`${stack.api} did not answer as Matchyard's api does`);
  }
  const position = Number(response.headers["matchyard-position"]);
  return { logId, position, lines: untilFailure(textLines(response)) };
}

export async function openStream(stack: Stack, path: string, query?: Call["query"]): Promise<Stream> {
  const stream = await openLines(stack, path, query);
  return { ...stream, lines: parsed(stream.lines) };
}
