// Time zones by the names that Go takes.
import { quote } from "../support/quote.ts";

/** The three-letter names of the IANA database. JavaScript knows more, and its BST is Bangladesh's. */
const SHORT_NAMES = new Set("CET EET EST GMT HST MET MST PRC ROC ROK UCT UTC WET".split(" "));

const formatsByZone = new Map<string, Intl.DateTimeFormat>();
const FORMATS_KEPT = 1_000;

/** To Go, `Local` is the zone of the controller's container, which in Agones's image is UTC. */
export const ianaName = (zone: string): string => (zone === "" || zone === "Local" ? "UTC" : zone);

function formatFor(zone: string): Intl.DateTimeFormat {
  const known = formatsByZone.get(zone);
  if (known) return known;
  if (formatsByZone.size === FORMATS_KEPT) formatsByZone.clear();
  const format = new Intl.DateTimeFormat("en", { timeZone: ianaName(zone), timeZoneName: "longOffset" });
  formatsByZone.set(zone, format);
  return format;
}

/** What clocks in the zone show at a time, as a date whose UTC fields hold it. Throws if the zone is unknown. */
export function zonedDate(zone: string, timeMs: number): Date {
  const [, sign, hours = 0, minutes = 0] = /GMT([-+])(\d+):(\d+)/.exec(formatFor(zone).format(timeMs)) ?? [];
  const offsetMs = (Number(hours) * 60 + Number(minutes)) * 60_000;
  return new Date(sign === "-" ? timeMs - offsetMs : timeMs + offsetMs);
}

/** Throws if the zone is unknown. Returns a warning if it may not be the one that was meant. */
export function checkZone(zone: string): string | undefined {
  const { timeZone } = formatFor(zone).resolvedOptions();
  if (zone === "Local") return "Local is taken as UTC, as in Agones's image";
  if (zone.length !== 3 || SHORT_NAMES.has(zone.toUpperCase())) return undefined;
  return `${quote(zone)} is taken as ${timeZone}, and Agones would refuse it; write the zone's full name`;
}
