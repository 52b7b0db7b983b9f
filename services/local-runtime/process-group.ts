import { hasCode } from "./files.ts";
import { isRunning, type ProcessIdentity, processTable } from "./process-table.ts";

export type Role = "game" | "sidecar";

/** Every process of a container inherits this variable, which identifies it once its group's leader is gone. */
export const MARK_VARIABLE = "LOCAL_CONTAINER_ID";
export const markOf = (podUid: string, role: Role): string => `${podUid}/${role}`;

/** The processes of one container. It never signals a group that it cannot show to be that container's. */
export class ProcessGroup {
  readonly leader: ProcessIdentity;
  readonly #variable: string;
  #members: ProcessIdentity[];

  constructor(leader: ProcessIdentity, mark: string) {
    this.leader = leader;
    this.#variable = `${MARK_VARIABLE}=${mark}`;
    this.#members = [leader];
  }

  /** Looks through every process, for a container whose record is lost. */
  static find(mark: string): ProcessGroup | undefined {
    const marked = processTable.all().filter(({ pid }) => processTable.carries(pid, `${MARK_VARIABLE}=${mark}`));
    const member = marked.find(({ pid, group }) => pid === group) ?? marked[0];
    return member && new ProcessGroup({ pid: member.group, started: member.started }, mark);
  }

  get alive(): boolean {
    return this.#members.some(isRunning) || this.#takeStock();
  }

  signal(signal: NodeJS.Signals): void {
    // Members noted now vouch for the group after the signal has ended its leader.
    if (!this.#takeStock()) return;
    try {
      process.kill(-this.leader.pid, signal);
    } catch (error) {
      // macOS answers EPERM for a group of zombies.
      if (!hasCode(error, "ESRCH", "EPERM")) throw error;
    }
  }

  #takeStock(): boolean {
    if (this.#members.length === 0) return false;
    const members = this.#exists() ? processTable.all().filter(({ group }) => group === this.leader.pid) : [];
    const isOurs = ({ pid, started }: ProcessIdentity) =>
      this.#members.some((known) => known.pid === pid && known.started === started) ||
      processTable.carries(pid, this.#variable);
    this.#members = members.some(isOurs) ? members : [];
    return this.#members.length > 0;
  }

  /** Far cheaper than listing every process. */
  #exists(): boolean {
    try {
      return process.kill(-this.leader.pid, 0);
    } catch {
      return false;
    }
  }
}
