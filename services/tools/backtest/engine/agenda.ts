interface Entry<Item> {
  timeMs: number;
  item: Item;
}

/** Items by the time when they are due, in a binary heap. */
export class Agenda<Item> {
  readonly #heap: Entry<Item>[] = [];

  /** Infinite if it is empty. */
  get nextMs(): number {
    return this.#timeAt(0);
  }

  add(timeMs: number, item: Item): void {
    let index = this.#heap.length;
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (this.#timeAt(parent) <= timeMs) break;
      this.#heap[index] = this.#heap[parent] as Entry<Item>;
      index = parent;
    }
    this.#heap[index] = { timeMs, item };
  }

  /** Removes and returns the earliest item, if it is due. */
  takeDue(now: number): Item | undefined {
    if (this.nextMs > now) return undefined;
    const first = this.#heap[0];
    const last = this.#heap.pop();
    if (last && last !== first) this.#replaceFirst(last);
    return first?.item;
  }

  #timeAt(index: number): number {
    return this.#heap[index]?.timeMs ?? Number.POSITIVE_INFINITY;
  }

  #replaceFirst(entry: Entry<Item>): void {
    let index = 0;
    for (;;) {
      const left = 2 * index + 1;
      const child = this.#timeAt(left + 1) < this.#timeAt(left) ? left + 1 : left;
      if (this.#timeAt(child) >= entry.timeMs) break;
      this.#heap[index] = this.#heap[child] as Entry<Item>;
      index = child;
    }
    this.#heap[index] = entry;
  }
}
