// The odds of a canary, and the evidence for its verdict.
import type { RolloutView, TimelineMark } from "../../../shared/console/contract.ts";
import { Fact } from "./components.tsx";
import { counted, formatNumber } from "./format.ts";

type Evidence = NonNullable<TimelineMark["canary"]>;
type CanaryOdds = Omit<NonNullable<RolloutView["canary"]>, "verdict">;

/** They are rounded down, so that odds just short of a threshold do not seem to have reached it. */
function formatOdds(odds: number): string {
  const larger = Math.max(odds, 1 / odds);
  const rounded = larger < 10 ? Math.floor(larger * 10) / 10 : Math.floor(larger);
  const text = larger >= 1e6 ? "over a million" : formatNumber(rounded);
  return odds >= 1 ? `${text} to 1` : `1 to ${text}`;
}

/** Each match multiplies the odds, so the bar's scale is logarithmic. It is empty at even odds. */
const OddsBar = ({ odds, needed, tone }: { odds: number; needed: number; tone: string }) => (
  <span class="odds-bar" data-tone={tone} aria-hidden="true">
    <i style={{ width: `${odds >= needed ? 100 : (100 * Math.log(Math.max(odds, 1))) / Math.log(needed)}%` }} />
  </span>
);

export const OddsFacts = ({ canary: { oddsOfWorse, oddsOfSame, policy } }: { canary: CanaryOdds }) => (
  <>
    <Fact name="Odds it is worse">
      <strong>{formatOdds(oddsOfWorse)}</strong>
      <OddsBar odds={oddsOfWorse} needed={policy.rollbackOdds} tone="bad" />
      <span class="quiet">
        A rollback needs {formatOdds(policy.rollbackOdds)} and{" "}
        {counted(policy.minLostMatches, "lost match", "lost matches")}
      </span>
    </Fact>
    <Fact name="Odds it is as good">
      <strong>{formatOdds(oddsOfSame)}</strong>
      <OddsBar odds={oddsOfSame} needed={policy.promotionOdds} tone="good" />
      <span class="quiet">A promotion needs {formatOdds(policy.promotionOdds)}</span>
    </Fact>
  </>
);

const Counts = ({ revision, counts }: { revision: number; counts: Evidence["canary"] }) => (
  <Fact name={`Revision ${revision}`}>
    {formatNumber(counts.lost)}&nbsp;lost, {formatNumber(counts.finished)}&nbsp;finished, {formatNumber(counts.running)}
    &nbsp;running, {formatNumber(counts.excluded)}&nbsp;not&nbsp;counted
  </Fact>
);

export const CanaryEvidence = ({ evidence }: { evidence: Evidence }) => (
  <>
    <Counts revision={evidence.revision} counts={evidence.canary} />
    <Counts revision={evidence.stableRevision} counts={evidence.stable} />
    <OddsFacts canary={evidence} />
  </>
);
