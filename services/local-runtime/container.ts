import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { PRIVATE_FILE } from "./files.ts";
import type { Launch } from "./launch.ts";
import { MARK_VARIABLE, ProcessGroup } from "./process-group.ts";
import { type ProcessIdentity, processTable } from "./process-table.ts";

// A process waits at this gate until its pid is on disk. If the runtime dies first, the pipe closes and nothing runs,
// so there is never a process that the next runtime does not know of. Commands reach the shell only as "$@".
const GATE = "read -r pod_gate || exit";
const RUN = `${GATE}; exec "$@" </dev/null`;
// Only a parent learns how a process ended, so the shell stays and writes it down. As in a container, the game's end
// takes the rest of its group along, unless they are all in their grace period.
const RUN_AND_RECORD = [
  GATE,
  "pod_stopping=",
  "trap pod_stopping=1 TERM INT HUP",
  ': >"$1"',
  '(shift; exec "$@") </dev/null',
  'echo $? >"$1"',
  '[ "$pod_stopping" ] || kill -s KILL 0',
].join("; ");

export interface ContainerOptions extends Launch {
  mark: string;
  outputFile: string;
  /** Where to record the exit status, if it matters. */
  statusFile?: string;
  /** Must store the identity. The program runs only after this returns. */
  record(leader: ProcessIdentity): void;
  onExit(): void;
}

/** The runtime's own environment, without its settings and their secrets. */
const inherited = () => Object.entries(process.env).filter(([name]) => !name.startsWith("MATCHYARD_"));

function shellArguments({ command, variables, statusFile }: ContainerOptions): string[] {
  // Some shells drop a variable such as `log.level`, so `env` sets those.
  const unusual = Object.entries(variables).filter(([name]) => !/^[A-Za-z_]\w*$/.test(name));
  const prefix = unusual.length > 0 ? ["/usr/bin/env", "--", ...unusual.map((pair) => pair.join("="))] : [];
  return ["-c", ...(statusFile ? [RUN_AND_RECORD, "sh", statusFile] : [RUN, "sh"]), ...prefix, ...command];
}

/** A detached process group, started by this runtime or by an earlier one. */
export class Container {
  readonly group: ProcessGroup;
  readonly #child: ChildProcess | undefined;

  constructor(group: ProcessGroup, child?: ChildProcess) {
    this.group = group;
    this.#child = child;
  }

  static async start(options: ContainerOptions): Promise<Container> {
    const { mark, variables, workingDir: cwd } = options;
    const env = { ...Object.fromEntries(inherited()), ...variables, [MARK_VARIABLE]: mark };
    const output = openSync(options.outputFile, "a", PRIVATE_FILE);
    let child: ChildProcess;
    try {
      child = spawn("/bin/sh", shellArguments(options), { cwd, env, detached: true, stdio: ["pipe", output, output] });
    } finally {
      closeSync(output);
    }
    await once(child, "spawn");
    child.on("exit", options.onExit).unref();
    // A shell that was killed at the gate shows as an exit.
    child.stdin?.on("error", () => {});
    try {
      const found = processTable.find(child.pid ?? 0);
      if (!found) throw new Error("the shell ended as soon as it started");
      const leader = { pid: found.pid, started: found.started };
      options.record(leader);
      child.stdin?.write("\n");
      return new Container(new ProcessGroup(leader, mark), child);
    } finally {
      child.stdin?.end();
    }
  }

  /** Its end will be announced through `onExit`, so nobody need poll for it. */
  get supervised(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get alive(): boolean {
    return this.supervised || this.group.alive;
  }

  /** The signal that ended the group's leader, if this runtime saw it. */
  get endedBy(): NodeJS.Signals | undefined {
    return this.#child?.signalCode ?? undefined;
  }
}
