import { quote } from "../../../shared/support/quote.ts";
import type { Flags } from "../flags.ts";
import { type CommonOptions, commonOptions, seconds } from "../options.ts";
import { CALL_NAMES } from "./checklist.ts";

export interface LocalOptions extends CommonOptions {
  file?: string;
  /** The calls that the game must make, in test mode. */
  expected?: ReadonlySet<string>;
  sdkName?: string;
  /** 0 means no end. */
  timeoutMs: number;
}

function expectedCalls(flags: Flags): Set<string> {
  const names = flags
    .required("test")
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const unknown = names.find((name) => !CALL_NAMES.includes(name));
  if (unknown) flags.refuse("test", `has no call ${quote(unknown)}; choose from ${CALL_NAMES.join(", ")}`);
  return new Set(names);
}

/** As in Agones, `--local` beats `--test`, and only `--local` reads a file. */
export const localOptions = (flags: Flags): LocalOptions => ({
  ...commonOptions(flags),
  ...(flags.isOn("local") ? { file: flags.given("file") } : { expected: expectedCalls(flags) }),
  sdkName: flags.given("sdk-name"),
  timeoutMs: seconds(flags, "timeout") * 1_000,
});
