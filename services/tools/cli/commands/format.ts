import { ApiError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { printData, say } from "../output.ts";

interface FormatOptions extends GlobalOptions {
  output?: "json" | "yaml";
}

interface FormatResponse {
  level: number;
  needs: string;
  newest: number;
  raised?: boolean;
}

async function requestFormat(method: "GET" | "POST", path: string, options: FormatOptions): Promise<FormatResponse> {
  try {
    return await requestJson<FormatResponse>(await findStack(options), path, { method });
  } catch (error) {
    // Release 0.1 has no such route.
    if (error instanceof ApiError && error.status === 404) {
      throw new ApiError(404, "the api is of an older release, which knows only format level 1; upgrade it first");
    }
    throw error;
  }
}

async function printFormat(format: FormatResponse, { output }: FormatOptions): Promise<void> {
  if (output) return printData(format, output);
  const { level, needs, newest, raised } = format;
  say(`${raised ? "Raised the log to" : "The log is at"} format level ${level}, which needs ${needs} or later.`);
  if (level < newest) say(`Once you no longer need a rollback, \`matchyard format raise\` takes it to ${newest}.`);
}

export async function showFormat(options: FormatOptions): Promise<void> {
  await printFormat(await requestFormat("GET", "format", options), options);
}

export async function raiseFormat(options: FormatOptions): Promise<void> {
  await printFormat(await requestFormat("POST", "format/raise", options), options);
}
