// One try to take a server, with its search cut up so that it holds up no other request.
import { randomUUID } from "node:crypto";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Decision, Rule } from "../../shared/domain/rule.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { CommitOutcome } from "../../shared/log/writer.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { CancelSignal } from "../../shared/support/cancellation.ts";
import { Random } from "../../shared/support/random.ts";
import { Allowance, STEPS_PER_SEARCH, type Unfinished } from "./allowance.ts";
import { Background } from "./background.ts";
import { Contention } from "./contention.ts";
import type { Place, Queue } from "./queue.ts";
import {
  type AllocationInput,
  type AllocationResult,
  allocate,
  decideAllocation,
  SPREAD_PER_CALL,
} from "./rules/allocate.ts";
import { allocateOnce, decideOnce, type KeyUse, type PinnedElsewhere, type Settled } from "./rules/keyed.ts";
import { type Surveyed, survey } from "./rules/survey.ts";
import { explainNoCapacity } from "./rules/why-none.ts";
import { Work } from "./rules/work.ts";

export const MAX_SURVEYS = 1_000;
const SURVEY_TIMEOUT_MS = 30_000;
/** To find out whether a waiter comes first. */
const STEPS_FOR_WAITERS = 30_000;
/** A shortlist that is still too long is cut by this factor. */
const SHORTENING = 8;

export interface Wish {
  input: AllocationInput;
  use: KeyUse | undefined;
  signal: CancelSignal;
}

type Decided = AllocationResult | Settled | PinnedElsewhere | { is: "behind"; ahead: Place };

export interface Tried extends CommitOutcome<Decided | { is: "tooMuchWork" }> {
  surveySteps: number;
}

const callerLeft = () => new RpcError(Code.DeadlineExceeded, "the caller left; no server was taken");
export const stopping = () => new UnavailableError("the allocator is stopping; no server was taken");

export class Taker {
  readonly contention = new Contention();
  isStopping = false;
  readonly #context: ServiceContext;
  readonly #queue: Queue;
  readonly #allowance: Allowance;
  readonly #background: Background;
  #committing = 0;

  constructor(context: ServiceContext, queue: Queue) {
    this.#context = context;
    this.#queue = queue;
    this.#allowance = new Allowance(context.clock);
    this.#background = new Background(context.clock);
  }

  async try(wish: Wish, place: Place): Promise<Tried> {
    const work = new Work();
    let deadlineMs: number | undefined;
    for (;;) {
      const { result, changes, position } = await this.#commit(wish, place);
      if (result.is === "later") continue;
      place.isSurveyed = result.is === "tooLong";
      if (result.is !== "tooLong") return { result, changes, position, surveySteps: work.spent };
      deadlineMs ??= this.#context.clock.monotonic() + SURVEY_TIMEOUT_MS;
      const surveyed = await this.#survey(wish, work, deadlineMs);
      // Even among no servers, since a twin with the same key may have been answered meanwhile.
      const outcome = await this.#commitAmong(wish, place, surveyed.is === "shortlist" ? surveyed.among : []);
      if (outcome.result.is !== "noCapacity") return { ...outcome, surveySteps: work.spent };
      // Whatever has changed since `position`, the survey may have missed.
      if (surveyed.is !== "shortlist") return { result: surveyed, changes, position, surveySteps: work.spent };
    }
  }

  /** Why nothing matched. */
  async explain(input: AllocationInput): Promise<string> {
    const explainWithin = (work: Work) => explainNoCapacity(this.#context.reader.state, input, work);
    if (this.#allowance.hasRoomForLongSearch) return this.#allowance.spend(STEPS_PER_SEARCH, explainWithin);
    const work = new Work(STEPS_PER_SEARCH);
    return this.#background.run({ next: () => ({ done: true, value: explainWithin(work) }) }, work);
  }

  #survey({ input, signal }: Wish, work: Work, deadlineMs: number): Promise<Surveyed> {
    const { reader, clock } = this.#context;
    if (this.#background.size >= MAX_SURVEYS) throw new OverloadedError(`${MAX_SURVEYS} long searches are under way`);
    return this.#background.run(survey(reader.state, input, new Random(randomUUID()), work), work, () => {
      if (signal.aborted) throw callerLeft();
      if (this.isStopping) throw stopping();
      if (clock.monotonic() < deadlineMs) return;
      throw new OverloadedError(`the search was not finished in ${SURVEY_TIMEOUT_MS} ms; no server was taken`);
    });
  }

  async #commitAmong(wish: Wish, place: Place, shortlist: EntityKey[]): Promise<CommitOutcome<Decided>> {
    let among = shortlist;
    for (;;) {
      // The work on one server is bounded by its size and the request's.
      const steps = among.length > 1 ? STEPS_PER_SEARCH : Infinity;
      const { result, ...rest } = await this.#commit({ ...wish, input: { ...wish.input, among } }, place, steps);
      if (result.is === "tooLong") among = among.slice(0, Math.ceil(among.length / SHORTENING));
      else if (result.is !== "later") return { result, ...rest };
    }
  }

  /** The turn is judged as the writer decides, since a server may come free while a newcomer's call is in its hands. */
  async #commit({ input, use, signal }: Wish, place: Place, steps?: number) {
    const { writer, clock } = this.#context;
    const searchWithinAllowance = this.#allowance.searcher(steps);
    let losses = 0;
    const inTurn = <Input>(
      rule: Rule<Input, unknown>,
      decide: (...args: [...Parameters<Rule<Input>["decide"]>, Work]) => Decision<Decided>,
    ): Rule<Input, Decided | Unfinished> => ({
      ...rule,
      decide: (state, given, context) => {
        losses = context.attempt;
        place.servedAt = undefined;
        const decision = searchWithinAllowance((work) => decide(state, given, context, work));
        if ("is" in decision) return { events: [], result: decision };
        if (decision.result.is !== "allocated") return decision;
        const server = state.server(decision.result.server) as GameServer;
        const ahead = this.#allowance.spend(STEPS_FOR_WAITERS, (work) =>
          this.#queue.aheadOf(place, server, state, work),
        );
        if (ahead) return { events: [], result: { is: "behind", ahead } };
        place.servedAt = state.position;
        return decision;
      },
    });
    this.#committing += 1;
    const isContended = this.contention.isRecent(clock.monotonic());
    const spread = isContended ? { ...input, spread: this.#committing * SPREAD_PER_CALL } : input;
    try {
      return await (use
        ? writer.commit(inTurn(allocateOnce, decideOnce), { ...spread, use }, { signal })
        : writer.commit(inTurn(allocate, decideAllocation), spread, { signal }));
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      if (signal.aborted) throw callerLeft();
      if (losses === 0 || writer.notReadyReason || this.isStopping) throw error;
      throw new RpcError(
        Code.Aborted,
        `too many concurrent requests: lost ${losses} races for a server, and took none`,
      );
    } finally {
      this.#committing -= 1;
    }
  }
}
