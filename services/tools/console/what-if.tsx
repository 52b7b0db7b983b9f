import { useMemo, useRef, useState } from "preact/hooks";
import type { QueryResult, ServerOutcomeView } from "../../../shared/console/contract.ts";
import type { MigrationPolicy } from "../../../shared/domain/migration.ts";
import { Badge, Card, Empty, Link, Pager, QueryStatus, Table } from "./components.tsx";
import { formatNumber, fullName, shortTime, timeOf } from "./format.ts";
import { followsPresent, navigate, type Route, withDetail } from "./route.ts";
import { useQuery } from "./use-query.ts";

const MONTH_SECONDS = 30 * 24 * 3600;
const FIELDS = [
  { name: "graceSeconds", label: "Grace, seconds", min: 0, max: MONTH_SECONDS, step: "any" },
  { name: "allocatedGraceSeconds", label: "Allocated grace, seconds", min: 0, max: MONTH_SECONDS, step: "any" },
  { name: "confirmations", label: "Confirmations", min: 1, max: 1000, step: 1 },
  { name: "brakePercent", label: "Brake, % of nodes", min: 0, max: 100, step: "any" },
] as const;
const AGONES_POLICY: MigrationPolicy = {
  graceSeconds: 0,
  allocatedGraceSeconds: 0,
  confirmations: 1,
  brakePercent: 100,
};
const MATCH_TONES = { saved: "good", lost: "bad", unknown: "warn" };

type PolicyValues = Partial<Record<keyof MigrationPolicy, string | number>>;

const parseAssignments = (set = ""): PolicyValues =>
  Object.fromEntries(set.split(" ").map((pair) => pair.replace("migration.", "").split("=")));

const formatAssignments = (values: PolicyValues): string =>
  FIELDS.flatMap(({ name }) => ((values[name] ?? "") === "" ? [] : `migration.${name}=${values[name]}`)).join(" ");

type Props = { route: Route; frame: QueryResult<"frame"> };

function PolicyForm({ route, frame: { policy, shadow }, onReplay }: Props & { onReplay(): void }) {
  // Edits hold only for the route's policy that they were made on, so the Back button discards them.
  const [edits, setEdits] = useState<{ forSet: string | undefined; values: PolicyValues }>();
  const given = { ...policy, ...parseAssignments(route.set) };
  const values = edits && edits.forSet === route.set ? { ...given, ...edits.values } : given;
  const replay = (chosen: PolicyValues) => {
    setEdits(undefined);
    onReplay();
    navigate({ ...route, set: formatAssignments(chosen) || undefined, page: undefined });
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
              setEdits({ forSet: route.set, values: { ...values, [name]: currentTarget.value } })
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
      <button type="button" onClick={() => replay(AGONES_POLICY)}>
        Try Agones's rule
      </button>
    </form>
  );
}

function describeNotEnded({ suspicionOpen, match }: ServerOutcomeView): string {
  if (suspicionOpen) return "still under suspicion";
  return match ? "its match goes on" : "not ended";
}

function OutcomeCell({ outcome, atMs }: { outcome: ServerOutcomeView; atMs: number }) {
  const { state, time, reason, message } = outcome;
  return (
    <td class="wrap outcome">
      <Badge phase={state} /> {time ? `at ${shortTime(Date.parse(time), atMs)}` : describeNotEnded(outcome)}
      {time && <p class="quiet">{message || reason}</p>}
    </td>
  );
}

function ReplayResult({ route, set }: { route: Route; set: string }) {
  const { from, to, span, at, page } = route;
  // The other views stay live. This one keeps the end of its first answer, so that its pages are of one replay.
  const endMs = useRef<number>(undefined);
  const question = useMemo(
    () => ({ from, to: to ?? endMs.current, span, at, set, page }),
    [from, to, span, at, set, page],
  );
  const state = useQuery("what-if", question, true);
  const { answer } = state;
  if (followsPresent(route)) endMs.current ??= answer?.period.atMs;
  if (!answer || state.error || state.progress !== undefined) return <QueryStatus state={state} doing="Replaying" />;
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
            <dd>{formatNumber(count)}</dd>
          </div>
        ))}
      </dl>
      <Card title="Fates" aside={<Pager list={differences} what="servers" route={route} />}>
        {differences.total === 0 ? (
          <Empty>No server's fate differs.</Empty>
        ) : (
          <Table headings={["Server", "Node", "Match", "Recorded", "Replayed"]}>
            {differences.items.map((row) => (
              <tr key={`${fullName(row)} ${row.recorded.time}`}>
                <td>
                  <Link to={withDetail(route, `gs/${row.namespace}/${row.name}`)}>{fullName(row)}</Link>
                </td>
                <td>{row.node}</td>
                <td>
                  <span class="badge" data-tone={row.match && MATCH_TONES[row.match]}>
                    {row.match ?? "none"}
                  </span>
                </td>
                <OutcomeCell outcome={row.recorded} atMs={period.atMs} />
                <OutcomeCell outcome={row.replayed} atMs={period.atMs} />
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

export function WhatIf({ route, frame }: Props) {
  const [replayCount, setReplayCount] = useState(0);
  return (
    <div class="stack">
      <Card title="What if the migration policy had been different?">
        <PolicyForm route={route} frame={frame} onReplay={() => setReplayCount(replayCount + 1)} />
      </Card>
      {route.set ? (
        <ReplayResult key={`${replayCount} ${followsPresent(route)} ${route.set}`} route={route} set={route.set} />
      ) : (
        <Empty>
          Replay this period under other settings to see which matches they save or lose. Nothing is changed.
        </Empty>
      )}
    </div>
  );
}
