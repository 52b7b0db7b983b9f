// What really runs on this machine: from /proc on Linux, and from `ps` elsewhere.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { hasCode } from "./files.ts";

/** A pid can be reused. Together with the start time, it names one process for good. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

export interface LiveProcess extends ProcessIdentity {
  group: number;
}

/** Zombies are left out: they hold nothing, and in a container without an init nobody reaps them. */
export interface ProcessTable {
  find(pid: number): LiveProcess | undefined;
  all(): LiveProcess[];
  /** Whether the process was started with this `NAME=VALUE` in its environment. */
  hasVariable(pid: number, variable: string): boolean;
}

/** Empty if the process is gone or hidden. Any other error, such as too many open files, must not pass for its end. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "latin1");
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH", "EACCES", "EPERM")) return "";
    throw error;
  }
}

let bootId: string | undefined;

const procTable: ProcessTable = {
  find(pid) {
    const stat = readProc(`${pid}/stat`);
    // The fields follow the program's name, which may itself hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const state = fields[0];
    const group = fields[2];
    const threads = fields[17];
    const startTicks = fields[19];
    if (!startTicks) return undefined;
    // The main thread can show as a zombie while other threads still hold the sockets.
    const isZombie = (state === "Z" || state === "X") && Number(threads) <= 1;
    if (isZombie) return undefined;
    bootId ??= readProc("sys/kernel/random/boot_id").trim();
    return { pid, group: Number(group), started: `${bootId}/${startTicks}` };
  },
  all() {
    const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
    return pids.flatMap((pid) => procTable.find(Number(pid)) ?? []);
  },
  hasVariable: (pid, variable) => readProc(`${pid}/environ`).split("\0").includes(variable),
};

function ps(...options: string[]): string {
  const env = { PATH: "/bin:/usr/bin", LC_ALL: "C", TZ: "UTC" };
  const { stdout, error, signal } = spawnSync("ps", options, { env, encoding: "utf8", maxBuffer: 2 ** 26 });
  if (error) throw error;
  if (signal) throw new Error(`ps was ended by ${signal}`);
  return stdout;
}

const listWithPs = (...selection: string[]): LiveProcess[] =>
  ps(...selection, "-o", "pid=", "-o", "pgid=", "-o", "stat=", "-o", "lstart=")
    .split("\n")
    .flatMap((line) => {
      const [pid, group, state, ...started] = line.trim().split(/\s+/);
      if (!state || state.startsWith("Z")) return [];
      return { pid: Number(pid), group: Number(group), started: started.join(" ") };
    });

export const psTable: ProcessTable = {
  find: (pid) => listWithPs("-p", String(pid))[0],
  all: () => listWithPs("-A"),
  hasVariable: (pid, variable) => ps("eww", "-o", "command=", "-p", String(pid)).split(/\s/).includes(variable),
};

export const processTable = process.platform === "linux" ? procTable : psTable;

export const isRunning = ({ pid, started }: ProcessIdentity): boolean => processTable.find(pid)?.started === started;
