import type { ComponentChildren } from "preact";
import type { TimelineMark } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { CanaryEvidence } from "./canary.tsx";
import { Addresses, Fact } from "./components.tsx";
import { shortTime, timeOf } from "./format.ts";
import { MARK_NAMES } from "./lane.tsx";

type EvidenceProps = { evidence: NonNullable<TimelineMark["evidence"]> };

/** For a replaced node or a moved pod. Addresses and deadlines play no part, and would seem to speak against it. */
const MoveFacts = ({ evidence, from }: EvidenceProps & { from: NonNullable<TimelineMark["movedFrom"]> }) => (
  <>
    <Fact name="Started on">
      {from.nodeName}, UID <code>{from.nodeUid}</code>
    </Fact>
    <Fact name="Found on">
      {evidence.nodeName}, UID <code>{evidence.nodeUid}</code>
    </Fact>
    <Fact name="Rule">
      {from.nodeName === evidence.nodeName
        ? "A new UID means that the node was replaced"
        : "The pod is on another node"}
      . That is proof by itself, whatever the addresses, so no grace period applies.
    </Fact>
  </>
);

function AddressFacts({ evidence, timeMs }: EvidenceProps & Pick<TimelineMark, "timeMs">) {
  const { seen, nodeUid, nodeReady, count, readMs, deadlineMs, policy } = evidence;
  return (
    <>
      {seen && (
        <Fact name="Node">
          {nodeReady ? "Ready" : "NotReady"}, UID <code>{nodeUid}</code>
        </Fact>
      )}
      {count > 0 && (
        <Fact name="Mismatches">
          {count} in a row; a verdict needs {policy.confirmations}
        </Fact>
      )}
      <Fact name="Live read">{readMs === undefined ? "None" : shortTime(readMs, timeMs)}</Fact>
      <Fact name="Deadline">{shortTime(deadlineMs, timeMs)}</Fact>
      <Fact name="Policy">
        <ul>
          <li>grace {policy.graceSeconds} s</li>
          <li>allocated grace {policy.allocatedGraceSeconds} s</li>
          <li>brake above {policy.brakePercent}%</li>
        </ul>
      </Fact>
    </>
  );
}

/** What was decided, and on what grounds. */
export function Evidence({
  mark,
  backMs,
  children,
}: {
  mark: TimelineMark;
  backMs?: number;
  children: ComponentChildren;
}) {
  const { kind, timeMs, text, by, id, ended, evidence, movedFrom } = mark;
  const addresses = !movedFrom && (evidence ?? mark.stood);
  return (
    <section class="evidence" data-kind={kind} aria-label="Evidence">
      <h3>
        <i class="mark" data-kind={kind} /> {MARK_NAMES[kind]} <span class="quiet">{timeOf(timeMs)}</span>
      </h3>
      <p>{text}.</p>
      {ended && (
        <p>
          <strong>
            {mark.stood ? "Agones" : "It"}{" "}
            {ended === "match" ? "cut a match short" : "ended a server with no match on it"}.
          </strong>
        </p>
      )}
      <dl class="facts">
        {addresses && (
          <>
            <Fact name="Advertised">
              <Addresses addresses={[addresses.advertised]} />
            </Fact>
            <Fact name={`Seen on ${addresses.nodeName}`}>
              {addresses.seen ? (
                <Addresses addresses={addresses.seen} wanted={addresses.advertised.address} />
              ) : (
                "The node was gone"
              )}
            </Fact>
          </>
        )}
        {evidence && movedFrom && <MoveFacts evidence={evidence} from={movedFrom} />}
        {evidence && !movedFrom && <AddressFacts evidence={evidence} timeMs={timeMs} />}
        {mark.canary && <CanaryEvidence evidence={mark.canary} />}
        {backMs !== undefined && <Fact name="Afterwards">The address was back {duration(backMs - timeMs)} later</Fact>}
        <Fact name="Logged">
          by {by}, at position {id.split(".")[0]}
        </Fact>
      </dl>
      {children}
    </section>
  );
}
