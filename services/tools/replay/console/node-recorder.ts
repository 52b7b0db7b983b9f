// Writes nodes into a console history.
import type { NodeHistory } from "../../../../shared/console/history.ts";
import { bestAddress } from "../../../../shared/domain/addresses.ts";
import { describeCondition } from "../../../../shared/domain/describe.ts";
import type { Address, Node } from "../../../../shared/domain/entities.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { kindOfMark } from "./history-entries.ts";
import type { HistoryWriter, MarkOrigin } from "./history-writer.ts";

export class NodeRecorder {
  readonly #writer: HistoryWriter;
  readonly #nodes = new Map<string, NodeHistory>();

  constructor(writer: HistoryWriter) {
    this.#writer = writer;
  }

  addChange({ event, before, after }: Change, origin: MarkOrigin): void {
    const { marks } = this.update(nameOf(event.entity), after as Node | undefined);
    const kind = kindOfMark(event);
    if (kind && before !== after) marks.push(this.#writer.createMark(event, kind, origin));
  }

  update(name: string, node: Node | undefined): NodeHistory {
    let entry = this.#nodes.get(name);
    if (!entry) {
      entry = { name, steps: [], marks: [] };
      this.#nodes.set(name, entry);
      this.#writer.history.nodes.push(entry);
    }
    const condition = node ? describeCondition(node) : null;
    const addresses = node?.addresses ?? [];
    this.#writer.addStep(entry.steps, condition, addresses, bestAddress(addresses)?.address ?? "");
    return entry;
  }

  /** As of the last change that was added, which may be earlier than the state. */
  addressesOf(name: string): Address[] {
    return this.#nodes.get(name)?.steps.at(-1)?.[2] ?? [];
  }
}
