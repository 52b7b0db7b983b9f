import { useMemo, useRef, useState } from "preact/hooks";
import type { FateView, QueryResult } from "../../../shared/console/contract.ts";
import type { MigrationPolicy } from "../../../shared/domain/migration.ts";
import { fullName, number, shortTime, timeOf } from "./format.ts";
import { Badge, Card, Empty, Link, opening, Pager, Table, Waiting } from "./parts.tsx";
import { followsPresent, go, type Place } from "./place.ts";
import { useAnswer } from "./use-answer.ts";

const MONTH_SECONDS = 30 * 24 * 3600;
const FIELDS = [
  { name: "graceSeconds", label: "Grace, seconds", min: 0, max: MONTH_SECONDS, step: "any" },
  { name: "allocatedGraceSeconds", label: "Allocated grace, seconds", min: 0, max: MONTH_SECONDS, step: "any" },
  { name: "confirmations", label: "Confirmations", min: 1, max: 1000, step: 1 },
  { name: "brakePercent", label: "Brake, % of nodes", min: 0, max: 100, step: "any" },
] as const;
const AGONES: MigrationPolicy = { graceSeconds: 0, allocatedGraceSeconds: 0, confirmations: 1, brakePercent: 100 };
const MATCH_TONES = { saved: "good", lost: "bad", unknown: "warn" };

type Values = Partial<Record<keyof MigrationPolicy, string | number>>;

const valuesIn = (set = ""): Values =>
  Object.fromEntries(set.split(" ").map((pair) => pair.replace("migration.", "").split("=")));

const setOf = (values: Values): string =>
  FIELDS.flatMap(({ name }) => ((values[name] ?? "") === "" ? [] : `migration.${name}=${values[name]}`)).join(" ");

type Props = { place: Place; frame: QueryResult<"frame"> };

function PolicyForm({ place, frame: { policy, shadow }, onReplay }: Props & { onReplay(): void }) {
  const [edits, setEdits] = useState<{ of: string | undefined; values: Values }>();
  const given = { ...policy, ...valuesIn(place.set) };
  const values = edits && edits.of === place.set ? { ...given, ...edits.values } : given;
  const replay = (chosen: Values) => {
    setEdits(undefined);
    onReplay();
    go({ ...place, set: setOf(chosen) || undefined, page: undefined });
  };
  const submit = (event: Event) => {
    event.preventDefault();
    replay(values);
  };
  return (
    <form class="policy" onSubmit={submit}>
      {FIELDS.map(({ name, label, ...limits }) => (
        <label key={name}>
          {label}
          <input
            type="number"
            {...limits}
            value={values[name] ?? ""}
            onInput={({ currentTarget }) =>
              setEdits({ of: place.set, values: { ...values, [name]: currentTarget.value } })
            }
          />
          <span class="quiet">
            {shadow ? "Configured" : "Recorded"}: {policy?.[name] ?? "none"}
          </span>
        </label>
      ))}
      <button type="submit" class="primary">
        Replay
      </button>
      <button type="button" onClick={() => replay(AGONES)}>
        Try Agones's rule
      </button>
    </form>
  );
}

function Fate({ fate, atMs }: { fate: FateView; atMs: number }) {
  const { state, time, reason, message, match, suspicionOpen } = fate;
  const standing = suspicionOpen ? "still under suspicion" : match ? "its match goes on" : "not ended";
  return (
    <td class="wrap fate">
      <Badge phase={state} /> {time ? `at ${shortTime(Date.parse(time), atMs)}` : standing}
      {time && <p class="quiet">{message || reason}</p>}
    </td>
  );
}

function Outcome({ place, set }: { place: Place; set: string }) {
  const { from, to, span, at, page } = place;
  // The other views stay live. This one keeps the end of its first answer, so that its pages are of one replay.
  const endMs = useRef<number>(undefined);
  const question = useMemo(
    () => ({ from, to: to ?? endMs.current, span, at, set, page }),
    [from, to, span, at, set, page],
  );
  const state = useAnswer("what-if", question, true);
  const { answer } = state;
  if (followsPresent(place)) endMs.current ??= answer?.period.atMs;
  if (!answer || state.trouble || state.progress !== undefined) return <Waiting state={state} doing="Replaying" />;
  const { differences, caveats, period, evidenceEndMs } = answer;
  const tiles = [
    ["Matches saved", answer.matchesSaved, "good"],
    ["Matches lost", answer.matchesLost, "bad"],
    ["Fates unknown", answer.unknown, "warn"],
    ["Servers that differ", differences.total, undefined],
  ] as const;
  return (
    <div class="stack" aria-busy={state.stale}>
      <dl class="tiles" aria-live="polite">
        {tiles.map(([name, count, tone]) => (
          <div key={name} data-tone={count > 0 ? tone : undefined}>
            <dt>{name}</dt>
            <dd>{number(count)}</dd>
          </div>
        ))}
      </dl>
      <Card title="Fates" aside={<Pager list={differences} what="servers" place={place} />}>
        {differences.total === 0 ? (
          <Empty>No server's fate differs.</Empty>
        ) : (
          <Table headings={["Server", "Node", "Match", "Recorded", "Replayed"]}>
            {differences.items.map((row) => (
              <tr key={`${fullName(row)} ${row.recorded.time}`}>
                <td>
                  <Link to={opening(place, `gs/${row.namespace}/${row.name}`)}>{fullName(row)}</Link>
                </td>
                <td>{row.node}</td>
                <td>
                  <span class="badge" data-tone={row.match && MATCH_TONES[row.match]}>
                    {row.match ?? "none"}
                  </span>
                </td>
                <Fate fate={row.recorded} atMs={period.atMs} />
                <Fate fate={row.replayed} atMs={period.atMs} />
              </tr>
            ))}
          </Table>
        )}
      </Card>
      <p class="quiet">
        This covers what was suspected from {timeOf(period.fromMs)} to {shortTime(period.atMs, period.fromMs)}.{" "}
        {evidenceEndMs > period.atMs &&
          `To settle it, the log was read on to ${shortTime(evidenceEndMs, period.fromMs)}. `}
        {caveats.join(" ")}
      </p>
    </div>
  );
}

export function WhatIf({ place, frame }: Props) {
  const [replays, setReplays] = useState(0);
  return (
    <div class="stack">
      <Card title="What if the migration policy had been different?">
        <PolicyForm place={place} frame={frame} onReplay={() => setReplays(replays + 1)} />
      </Card>
      {place.set ? (
        <Outcome key={`${replays} ${followsPresent(place)} ${place.set}`} place={place} set={place.set} />
      ) : (
        <Empty>
          Replay this period under other settings to see which matches they save or lose. Nothing is changed.
        </Empty>
      )}
    </div>
  );
}
