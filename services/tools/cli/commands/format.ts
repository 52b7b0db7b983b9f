import { ApiError, type Call, requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { printData, say } from "../output.ts";

interface FormatOptions extends GlobalOptions {
  output?: "json" | "yaml";
}

interface Format {
  level: number;
  needs: string;
  newest: number;
  raised?: boolean;
}

async function ask(path: string, call: Call, options: FormatOptions): Promise<void> {
  const format = await requestJson<Format>(await findStack(options), path, call).catch((error: unknown) => {
    // Release 0.1 has no such route.
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    throw new ApiError(404, "the api is of an older release, which knows only format level 1; upgrade it first");
  });
  if (options.output) return printData(format, options.output);
  const { level, needs, newest, raised } = format;
  say(`${raised ? "Raised the log to" : "The log is at"} format level ${level}, which needs ${needs} or later.`);
  if (level < newest) say(`Once you no longer need a rollback, \`matchyard format raise\` takes it to ${newest}.`);
}

export const showFormat = (options: FormatOptions): Promise<void> => ask("format", {}, options);

export const raiseFormat = (options: FormatOptions): Promise<void> => ask("format/raise", { method: "POST" }, options);
