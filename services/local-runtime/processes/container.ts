// Starts one container as a detached process group, under a small shell script.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { PRIVATE_FILE } from "../../../shared/local/files.ts";
import { type ProcessIdentity, processTable } from "../../../shared/local/process-table.ts";
import type { Launch } from "../launch.ts";
import { CONTAINER_ID_VARIABLE, ProcessGroup } from "./process-group.ts";

/**
 * The shell waits at this gate until its pid is on disk. If the runtime dies first, the pipe closes and nothing runs,
 * so there is never a process that the next runtime does not know of.
 */
const GATE = "read -r pod_gate || exit";
/** In both scripts the command reaches the shell only as "$@", so the shell interprets none of its words. */
const RUN = `${GATE}; exec "$@" </dev/null`;
/**
 * Only a parent learns how a process ended, so this shell stays and writes the exit code to the file "$1". It then
 * kills the rest of the group, as the end of a real container would, unless the group is in its grace period.
 */
const RUN_AND_RECORD_EXIT = [
  GATE,
  "pod_stopping=",
  "trap pod_stopping=1 TERM INT HUP",
  ': >"$1"',
  '(shift; exec "$@") </dev/null',
  'echo $? >"$1"',
  '[ "$pod_stopping" ] || kill -s KILL 0',
].join("; ");
const SHELL_VARIABLE_NAME = /^[A-Za-z_]\w*$/;

export interface ContainerOptions extends Launch {
  containerId: string;
  outputFile: string;
  /** Where to record the exit code, if it matters. */
  statusFile?: string;
  /** The program runs only after this has returned. */
  saveLeader(leader: ProcessIdentity): void;
  onExit(): void;
}

/** A container inherits the runtime's environment, but not the runtime's settings, which hold secrets. */
function environmentOf({ variables, containerId }: ContainerOptions): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("MATCHYARD_"));
  return { ...Object.fromEntries(inherited), ...variables, [CONTAINER_ID_VARIABLE]: containerId };
}

function shellArgumentsOf({ command, variables, statusFile }: ContainerOptions): string[] {
  const script = statusFile ? [RUN_AND_RECORD_EXIT, "sh", statusFile] : [RUN, "sh"];
  // Some shells drop a variable with a name such as `log.level`, so `env` sets those.
  const assignments = Object.entries(variables)
    .filter(([name]) => !SHELL_VARIABLE_NAME.test(name))
    .map(([name, value]) => `${name}=${value}`);
  const envCommand = assignments.length > 0 ? ["/usr/bin/env", "--", ...assignments] : [];
  return ["-c", ...script, ...envCommand, ...command];
}

function spawnShell(options: ContainerOptions): ChildProcess {
  const output = openSync(options.outputFile, "a", PRIVATE_FILE);
  try {
    return spawn("/bin/sh", shellArgumentsOf(options), {
      cwd: options.workingDir,
      env: environmentOf(options),
      detached: true,
      stdio: ["pipe", output, output],
    });
  } finally {
    closeSync(output);
  }
}

/** A container that this runtime started, or one that it adopted from an earlier runtime. */
export class ProcessContainer {
  readonly group: ProcessGroup;
  /** An adopted container has none. */
  readonly #child: ChildProcess | undefined;
  #wasSentKill = false;

  constructor(group: ProcessGroup, child?: ChildProcess) {
    this.group = group;
    this.#child = child;
  }

  static async start(options: ContainerOptions): Promise<ProcessContainer> {
    const child = spawnShell(options);
    await once(child, "spawn");
    child.on("exit", options.onExit).unref();
    // Writing fails if the shell was killed at the gate, which is then reported as an exit.
    child.stdin?.on("error", () => {});
    try {
      const shell = processTable.find(child.pid ?? 0);
      if (!shell) throw new Error("the shell ended as soon as it started");
      const leader = { pid: shell.pid, started: shell.started };
      options.saveLeader(leader);
      child.stdin?.write("\n");
      return new ProcessContainer(new ProcessGroup(leader, options.containerId), child);
    } finally {
      child.stdin?.end();
    }
  }

  /** While this holds, `onExit` will announce the leader's end, so nobody needs to poll for it. */
  get isLiveChild(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get isRunning(): boolean {
    return this.isLiveChild || this.group.isRunning;
  }

  /** Whether this runtime sent it SIGKILL, or saw its leader end by that signal. */
  get wasKilled(): boolean {
    return this.#wasSentKill || this.#child?.signalCode === "SIGKILL";
  }

  signal(signal: NodeJS.Signals): void {
    if (signal === "SIGKILL") this.#wasSentKill = true;
    this.group.signal(signal);
  }
}
