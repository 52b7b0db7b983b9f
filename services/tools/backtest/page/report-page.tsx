import { useState } from "preact/hooks";
import { labelsOf, missedPercentOf } from "../columns.ts";
import type { Report, Result } from "../results.ts";
import { ResultsTable } from "./results-table.tsx";
import { TimeCharts } from "./time-charts.tsx";
import { TradeOff } from "./trade-off.tsx";

const FEW_MISSES_PERCENT = 1.25;

/** The page opens on the cheapest candidate that misses little, or else on the one that misses least. */
function firstChoice(results: Result[]): number {
  const excessOf = (result: Result) => Math.max(missedPercentOf(result), FEW_MISSES_PERCENT);
  const [best] = results.toSorted((a, b) => excessOf(a) - excessOf(b) || a.idleServerHours - b.idleServerHours);
  return best ? results.indexOf(best) : 0;
}

export function ReportPage({ report }: { report: Report }) {
  const results = report.outcomes.map(({ result }) => result);
  const labels = labelsOf(results);
  const [chosen, onChoose] = useState(() => firstChoice(results));
  const choice = { results, labels, chosen, onChoose };
  const series = report.outcomes[chosen]?.series;
  return (
    <>
      <header>
        <h1>Back-test of {report.source}</h1>
        <p class="quiet">{report.summary.join(" ")}</p>
      </header>
      {report.notes.map((note) => (
        <p key={note} class="notice" data-tone="warn">
          {note}
        </p>
      ))}
      <div class="side-by-side">
        <section aria-label="Idle hours against misses">
          <h2>
            Idle hours against misses <span class="quiet">The line joins the best trade-offs.</span>
          </h2>
          <TradeOff {...choice} />
        </section>
        <section aria-label="Over time">
          <h2>
            <label>
              Over time, in UTC, for{" "}
              <select value={chosen} onChange={({ currentTarget }) => onChoose(Number(currentTarget.value))}>
                {labels.map((label, index) => (
                  <option key={label} value={index}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
          </h2>
          {series && <TimeCharts report={report} series={series} />}
        </section>
      </div>
      <section aria-label="Candidates" class="scroll">
        <ResultsTable {...choice} />
      </section>
    </>
  );
}
