export class Listeners<Value> {
  readonly #listeners = new Set<(value: Value) => void>();

  /** Returns the function that removes the listener. */
  add(listener: (value: Value) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(value: Value): void {
    for (const listener of this.#listeners) {
      try {
        listener(value);
      } catch (error) {
        // A listener's bug must crash the process. Thrown from here, it would look like a passing fault of the emitter.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
