import { SETTINGS, variableFor } from "../../../../shared/settings/settings.ts";
import { print, printData } from "../output.ts";

export async function listSettings({ output }: { output?: "json" | "yaml" }): Promise<void> {
  const items = Object.entries(SETTINGS).map(([key, { fallback, description }]) => ({
    key,
    variable: variableFor(key),
    default: fallback,
    description,
  }));
  if (output) return printData({ items }, output);
  const entries = items.map(
    (item) => `${item.key}  (${item.variable}, default ${JSON.stringify(item.default)})\n    ${item.description}`,
  );
  await print(entries.join("\n"));
}
