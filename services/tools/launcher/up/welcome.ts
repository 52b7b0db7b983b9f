import { realpathSync } from "node:fs";
import { delimiter, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { StateView } from "../../../../shared/domain/state.ts";
import { escapeControlsInLines } from "../../../../shared/support/terminal.ts";
import { DEFAULT_DATA, type Endpoints, endpointsFile } from "../../cli/endpoints.ts";
import { layoutOf } from "./folder.ts";

const MAIN = fileURLToPath(new URL("../../cli/main.js", import.meta.url));
const PACKAGE = resolve(MAIN, "../../../../..");

const shellWord = (text: string): string => (/^[\w/.:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

function leadsTo(link: string, target: string): boolean {
  try {
    return realpathSync(link) === target;
  } catch {
    return false;
  }
}

/** How to run this very program from `folder`. `npx` is offered only where it cannot turn to a registry. */
function programFrom(folder: string): string {
  // npm adds its own folders to PATH for us alone; the user's next terminal has none of them.
  const onPath = (process.env.PATH ?? "").split(delimiter).filter((entry) => !entry.includes("node_modules"));
  if (onPath.some((entry) => leadsTo(join(entry, "matchyard"), MAIN))) return "matchyard";
  if (leadsTo(folder, PACKAGE) || leadsTo(join(folder, "node_modules/.bin/matchyard"), MAIN)) return "npx matchyard";
  return `node ${shellWord(MAIN)}`;
}

/** The endpoints, and commands that work as printed in the folder where the user typed this one. */
export function welcome(data: string, endpoints: Endpoints, state: StateView): string {
  const [fleet] = state.all("fleet");
  // npm runs a script in the package's root, wherever it was called.
  const folder = process.env.npm_lifecycle_event === "start" ? (process.env.INIT_CWD ?? ".") : ".";
  const isDefault = relative(folder, data) === DEFAULT_DATA && !process.env.MATCHYARD_DATA;
  const where = isDefault ? "" : ` --data ${shellWord(resolve(data))}`;
  const namespace = fleet && fleet.namespace !== "default" ? ` -n ${fleet.namespace}` : "";
  const commands = fleet
    ? ["get gs", "allocate", `scale fleet ${fleet.name} --replicas 5`, "events"].map((text) => text + namespace)
    : ["get nodes", `apply -f ${shellWord(join(PACKAGE, "infra/example/fleet.yaml"))}`, "get gs"];
  const program = programFrom(folder);
  return escapeControlsInLines(
    [
      "",
      "Matchyard is up. Ctrl-C stops it and its game servers.",
      "",
      `  console           ${endpoints.api}/#token=${encodeURIComponent(endpoints.readToken)}`,
      `  api               ${endpoints.api}`,
      `  allocator (REST)  ${endpoints.allocatorHttp}`,
      `  allocator (gRPC)  ${endpoints.allocatorGrpc}`,
      `  api token         in ${endpointsFile(data)}`,
      `  log               ${layoutOf(data).log}`,
      "",
      "Next, in another terminal in this folder:",
      "",
      ...commands.map((command) => `  ${program} ${command}${where}`),
      "",
    ].join("\n"),
  );
}
