import type { Lane, Period, TimelineMark } from "../../../shared/console/contract.ts";
import { Badge } from "./components.tsx";
import { clockOf, dueIn } from "./format.ts";
import { percentOf, spanStyle } from "./periods.ts";
import { hrefOf, type Route, withDetail } from "./route.ts";

export const MARK_NAMES: Record<TimelineMark["kind"], string> = {
  address: "Address change",
  read: "Live read",
  note: "Event",
  suspected: "Suspicion",
  deadline: "Deadline moved",
  cleared: "Cleared",
  verdict: "Verdict",
  failure: "Failure",
  stopped: "Match stopped",
  rollout: "Rollout",
  promoted: "Promotion",
};

interface Props {
  lane: Lane;
  of: "cluster" | "fleet" | "node" | "server";
  period: Period;
  route: Route;
}

export function LaneRow({ lane, of, period, route }: Props) {
  const { id, name, status, deadlineMs, bars, graces, marks } = lane;
  const isOpen = route.open === id;
  // A bar's text ends where a grace period covers the bar.
  const textWidth = (fromMs: number, toMs: number) =>
    percentOf({ ...period, fromMs, toMs }, graces.find((grace) => grace.toMs > fromMs)?.fromMs ?? toMs);
  return (
    <li class={`lane ${of}`} aria-current={isOpen || undefined}>
      <div class="label">
        <a href={hrefOf(withDetail(route, id))} title={name}>
          <bdi>{name}</bdi>
        </a>
        {deadlineMs !== undefined && (
          <span class="badge" data-tone="warn" title="Under suspicion, with the time to its deadline">
            {dueIn(deadlineMs, period.atMs)}
          </span>
        )}
        {of === "server" && <Badge phase={status} />}
        {of === "fleet" && <span class="quiet">{status}</span>}
        {(of === "node" || of === "cluster") && <code>{status}</code>}
      </div>
      <div class="track">
        {bars.map(({ fromMs, toMs, tone, text }) => (
          <span
            key={fromMs}
            class="bar"
            data-tone={tone}
            style={spanStyle(period, fromMs, toMs)}
            title={`${text}, ${clockOf(fromMs)} to ${clockOf(toMs)}`}
          >
            <span class="room" style={{ width: textWidth(fromMs, toMs) }}>
              <span>{text}</span>
            </span>
          </span>
        ))}
        {graces.map(({ fromMs, toMs, deadlineMs }) => (
          <span
            key={`grace ${fromMs}`}
            title={`Suspected at ${clockOf(fromMs)}, with grace until ${clockOf(deadlineMs)}`}
          >
            {deadlineMs > toMs && <span class="grace unused" style={spanStyle(period, toMs, deadlineMs)} />}
            <span class="grace" style={spanStyle(period, fromMs, toMs)} />
          </span>
        ))}
        <span class="later" style={{ left: percentOf(period, period.atMs) }} />
        {marks.map(({ id: mark, timeMs, kind, text }) => (
          <a
            key={mark}
            class="mark"
            href={hrefOf(withDetail(route, id, mark))}
            data-kind={kind}
            style={{ left: percentOf(period, timeMs) }}
            title={`${clockOf(timeMs)} ${text}`}
            aria-current={(isOpen && route.mark === mark) || undefined}
            // Tab stops at verdicts. The arrow keys reach the rest.
            tabIndex={kind === "verdict" ? 0 : -1}
          >
            <span class="unseen">{`${MARK_NAMES[kind]} on ${name} at ${clockOf(timeMs)}`}</span>
          </a>
        ))}
      </div>
    </li>
  );
}

/** Up and down go from lane to lane, left and right from mark to mark. */
export function moveFocus(event: KeyboardEvent): void {
  const lane = document.activeElement?.closest(".lane");
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  if (!lane || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const isHorizontal = event.key === "ArrowLeft" || event.key === "ArrowRight";
  if (isHorizontal) {
    const links = [...lane.querySelectorAll("a")];
    const current = links.findIndex((link) => link.matches(":focus"));
    links[current + step]?.focus();
  } else {
    const labels = [...document.querySelectorAll<HTMLElement>(".lane .label a")];
    const current = labels.findIndex((label) => lane.contains(label));
    labels[current + step]?.focus();
  }
}
