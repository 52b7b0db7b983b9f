// One service's process: the real reader and writer, behind a link and a clock that can go wrong.
import { sleep } from "../../shared/support/clock.ts";
import { silentLogger as logger } from "../support/services.ts";

export class Process {
  alive = true;
  started = false;
  pausedUntilMs = 0;
  skewMs = 0;
  /** Added to the delivery of each record. */
  lagMs = 0;
  /** The chance that a record, or its acknowledgement, is lost. */
  loss = 0;
  #simulation;

  constructor(simulation, { name, release, instance }, start) {
    const { Reader, Writer } = release;
    this.#simulation = simulation;
    this.name = name;
    this.release = release;
    const clock = {
      now: () => simulation.clock.now() + this.skewMs,
      monotonic: simulation.clock.monotonic,
      after: this.#after,
    };
    const log = {
      maxRecordBytes: simulation.log.maxRecordBytes,
      head: this.#head,
      append: this.#append,
      follow: (from, signal) => this.#follow(from, signal),
    };
    const reader = new Reader({ log, clock, logger });
    this.context = { reader, writer: new Writer({ reader, by: name, clock, logger, instance }), clock, logger };
    reader
      .start()
      .then(() => start(this.context, release))
      .then(() => {
        this.started = true;
      });
  }

  /** Everything that the process does passes through here, so a dead one does nothing and a paused one waits. */
  #after = (delayMs, action) => {
    const { clock } = this.#simulation;
    const fire = () => {
      if (!this.alive) return;
      if (clock.now() >= this.pausedUntilMs) return action();
      cancel = clock.after(this.pausedUntilMs - clock.now(), fire);
    };
    let cancel = clock.after(delayMs, fire);
    return () => cancel();
  };

  #latencyMs = () => 1 + this.#simulation.below(8);
  /** The network carries on whatever becomes of the sender. */
  #travel = () => sleep(this.#simulation.clock, this.#latencyMs());
  #arrive = (extraMs = 0) => sleep(this.context.clock, this.#latencyMs() + extraMs);

  #head = async () => {
    await this.#travel();
    const head = await this.#simulation.log.head();
    await this.#arrive();
    return head;
  };

  #append = async (id, data) => {
    const { append, chance, count } = this.#simulation;
    await this.#travel();
    const isLost = chance(this.loss);
    const isUnacknowledged = chance(this.loss);
    // Under a new id it is a resend that has outlived the duplicate window, and is stored again.
    const position = isLost ? undefined : await append(this.loss > 0 ? `${id} ${count("resendable")}` : id, data);
    await this.#arrive();
    if (!isLost && !isUnacknowledged) return position;
    count(isLost ? "lost record" : "lost acknowledgement");
    throw new Error("timeout");
  };

  async *#follow(from, signal) {
    for await (const record of this.#simulation.log.follow(from, signal)) {
      const dueMs = this.#simulation.storedMs[record.position] + this.lagMs + this.#latencyMs();
      const { now } = this.#simulation.clock;
      if (dueMs > now() || this.pausedUntilMs > now() || !this.alive) await sleep(this.context.clock, dueMs - now());
      yield record;
    }
  }
}
