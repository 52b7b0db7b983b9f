// What `up` prints once the stack is ready, and when it stops.
import { realpathSync } from "node:fs";
import { delimiter, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { StateView } from "../../../../shared/domain/state.ts";
import { escapeControlsInLines } from "../../../../shared/support/quote.ts";
import { DEFAULT_DATA, type Endpoints, endpointsFile } from "../../cli/endpoints.ts";
import { dataPathsOf } from "./data-folder.ts";

const MAIN = fileURLToPath(new URL("../../cli/main.js", import.meta.url));
const PACKAGE = resolve(MAIN, "../../../../..");

const shellQuote = (text: string): string => (/^[\w/.:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

function resolvesTo(link: string, target: string): boolean {
  try {
    return realpathSync(link) === target;
  } catch {
    return false;
  }
}

/** How to run this very program from `folder`. `npx` is offered only where it cannot turn to a registry. */
function programCommand(folder: string): string {
  // npm adds its own folders to PATH for this process alone. The user's next terminal has none of them.
  const onPath = (process.env.PATH ?? "").split(delimiter).filter((entry) => !entry.includes("node_modules"));
  if (onPath.some((entry) => resolvesTo(join(entry, "matchyard"), MAIN))) return "matchyard";
  if (resolvesTo(folder, PACKAGE) || resolvesTo(join(folder, "node_modules/.bin/matchyard"), MAIN))
    return "npx matchyard";
  return `node ${shellQuote(MAIN)}`;
}

function suggestedCommands(state: StateView): string[] {
  const [fleet] = state.all("fleet");
  if (!fleet) return ["get nodes", `apply -f ${shellQuote(join(PACKAGE, "infra/example/fleet.yaml"))}`, "get gs"];
  const namespaceFlag = fleet.namespace === "default" ? "" : ` -n ${fleet.namespace}`;
  const commands = ["get gs", "allocate", `scale fleet ${fleet.name} --replicas 5`, "events"];
  return commands.map((command) => command + namespaceFlag);
}

/** A command that works as printed in the folder where the user typed this one. */
function commandLine(command: string, data: string): string {
  // npm runs a script in the package's root, wherever it was called.
  const folder = process.env.npm_lifecycle_event === "start" ? (process.env.INIT_CWD ?? ".") : ".";
  const isDefaultData = relative(folder, data) === DEFAULT_DATA && !process.env.MATCHYARD_DATA;
  const dataFlag = isDefaultData ? "" : ` --data ${shellQuote(resolve(data))}`;
  return `${programCommand(folder)} ${command}${dataFlag}`;
}

/** `runtimeDirectory` is the setting `local.directory`, if the user gave it. */
export function farewell(data: string, dockerPods: number, runtimeDirectory?: string): string {
  const flag = runtimeDirectory ? ` --set ${shellQuote(`local.directory=${resolve(runtimeDirectory)}`)}` : "";
  const subject = dockerPods === 1 ? "1 game server stays" : `${dockerPods} game servers stay`;
  return escapeControlsInLines(
    `${subject} in Docker, for the next \`up\` to adopt. To end what is left, run:\n\n  ${commandLine(`down${flag}`, data)}\n`,
  );
}

/** The endpoints, and what to try next. */
export function welcome(data: string, endpoints: Endpoints, state: StateView): string {
  return escapeControlsInLines(
    [
      "",
      "Matchyard is up. Ctrl-C stops it and its game servers, except those in Docker, which `down` ends.",
      "",
      `  console           ${endpoints.api}/#token=${encodeURIComponent(endpoints.readToken)}`,
      `  api               ${endpoints.api}`,
      `  allocator (REST)  ${endpoints.allocatorHttp}`,
      `  allocator (gRPC)  ${endpoints.allocatorGrpc}`,
      `  api token         in ${endpointsFile(data)}`,
      `  log               ${dataPathsOf(data).log}`,
      "",
      "Next, in another terminal in this folder:",
      "",
      ...suggestedCommands(state).map((command) => `  ${commandLine(command, data)}`),
      "",
    ].join("\n"),
  );
}
