// Who is on a probed server, who is on the way there, and for how long it has been empty. Times are monotonic.
import type { Probe } from "../../../shared/domain/probe.ts";
import type { ProbeReport } from "../../../shared/domain/sdk-call.ts";

/** Players may be loading a map during a longer silence, so the server's time of being empty begins anew after it. */
export const LONGEST_GAP_MS = 10_000;

/** A game's answer. Bots are not among those present. A capacity of 0 means that the game gives none. */
export interface PlayerCount {
  present: number;
  capacity: number;
}

export interface Occupancy {
  /** By the last answer. */
  present: number;
  /** Seats that were taken for players who have not joined yet, the oldest first. */
  seats: { count: number; untilMs: number }[];
  /** Whether a player has been seen since the match began. */
  hadPlayers: boolean;
  /** The last allocation's players may still come until then. It is absent once one has. */
  joinUntilMs?: number;
  /** The time between answers in a row that showed nobody. */
  emptyMs: number;
  /** When the last answer came, if it showed nobody. */
  lastEmptyMs?: number;
  /** Whether a query has gone unanswered since. */
  missed: boolean;
}

export const VACANT: Occupancy = { present: 0, seats: [], hadPlayers: false, emptyMs: 0, missed: false };

export const awaitedOf = ({ seats }: Occupancy): number => seats.reduce((sum, { count }) => sum + count, 0);

/** `isNewMatch` is false if the server was Allocated already. */
export const afterAllocation = (state: Occupancy, isNewMatch: boolean, untilMs: number): Occupancy => ({
  ...state,
  hadPlayers: isNewMatch ? state.present > 0 : state.hadPlayers,
  joinUntilMs: untilMs,
  emptyMs: 0,
  lastEmptyMs: undefined,
});

function withoutOldest(seats: Occupancy["seats"], count: number): Occupancy["seats"] {
  let left = count;
  return seats.flatMap((seat) => {
    const freed = Math.min(left, seat.count);
    left -= freed;
    return freed === seat.count ? [] : { ...seat, count: seat.count - freed };
  });
}

/** For a change to the counter by someone else, such as an allocation. A negative one gives seats back. */
export const afterSeatsTaken = (state: Occupancy, count: number, untilMs: number): Occupancy => ({
  ...state,
  seats: count > 0 ? [...state.seats, { count, untilMs }] : withoutOldest(state.seats, -count),
});

export const afterSilence = (state: Occupancy): Occupancy => ({ ...state, missed: true });

export function afterAnswer(state: Occupancy, present: number, now: number): Occupancy {
  const joined = Math.max(0, present - state.present);
  const gapMs = now - (state.lastEmptyMs ?? -Infinity);
  const staysEmpty = present === 0 && gapMs <= LONGEST_GAP_MS;
  return {
    present,
    seats: withoutOldest(state.seats, joined).filter(({ untilMs }) => now < untilMs),
    hadPlayers: state.hadPlayers || present > 0,
    joinUntilMs: joined > 0 ? undefined : state.joinUntilMs,
    emptyMs: staysEmpty ? state.emptyMs + (state.missed ? 0 : gapMs) : 0,
    lastEmptyMs: present === 0 ? now : undefined,
    missed: false,
  };
}

/** The evidence that the match is over, if it is enough. */
export function emptiness(state: Occupancy, { emptyMs }: Pick<Probe, "emptyMs">, now: number): ProbeReport["empty"] {
  const awaitsPlayers = state.seats.length > 0 || now < (state.joinUntilMs ?? now);
  if (emptyMs === undefined || state.emptyMs < emptyMs || awaitsPlayers) return undefined;
  return { forMs: Math.floor(state.emptyMs), hadPlayers: state.hadPlayers };
}
