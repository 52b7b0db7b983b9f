import { hasCode } from "../../../shared/local/files.ts";
import { isRunning, type ProcessIdentity, processTable } from "../../../shared/local/process-table.ts";

/** Every process of a container inherits this variable, which identifies it once its group's leader is gone. */
export const CONTAINER_ID_VARIABLE = "LOCAL_CONTAINER_ID";

const hasContainerId = (pid: number, containerId: string): boolean =>
  processTable.hasVariable(pid, `${CONTAINER_ID_VARIABLE}=${containerId}`);

/** The processes of one container. A group's id can be reused, so it signals only a group that is provably its own. */
export class ProcessGroup {
  readonly leader: ProcessIdentity;
  readonly #containerId: string;
  /** The members at the last check. Once it is empty, the group has ended for good. */
  #members: ProcessIdentity[];

  constructor(leader: ProcessIdentity, containerId: string) {
    this.leader = leader;
    this.#containerId = containerId;
    this.#members = [leader];
  }

  /** Searches every process of the machine, for a container whose record is lost. */
  static find(containerId: string): ProcessGroup | undefined {
    const members = processTable.all().filter(({ pid }) => hasContainerId(pid, containerId));
    const member = members.find(({ pid, group }) => pid === group) ?? members[0];
    if (!member) return undefined;
    return new ProcessGroup({ pid: member.group, started: member.started }, containerId);
  }

  get isRunning(): boolean {
    if (this.#members.some(isRunning)) return true;
    this.#refreshMembers();
    return this.#members.length > 0;
  }

  signal(signal: NodeJS.Signals): void {
    // The members that are noted now identify the group after the signal has ended its leader.
    this.#refreshMembers();
    if (this.#members.length === 0) return;
    try {
      process.kill(-this.leader.pid, signal);
    } catch (error) {
      // macOS answers EPERM for a group of zombies.
      if (!hasCode(error, "ESRCH", "EPERM")) throw error;
    }
  }

  #refreshMembers(): void {
    if (this.#members.length === 0) return;
    const members = this.#exists() ? processTable.all().filter(({ group }) => group === this.leader.pid) : [];
    this.#members = members.some((member) => this.#belongsToContainer(member)) ? members : [];
  }

  #belongsToContainer({ pid, started }: ProcessIdentity): boolean {
    const isKnown = this.#members.some((known) => known.pid === pid && known.started === started);
    return isKnown || hasContainerId(pid, this.#containerId);
  }

  /** This is far cheaper than listing every process. */
  #exists(): boolean {
    try {
      return process.kill(-this.leader.pid, 0);
    } catch {
      return false;
    }
  }
}
