import { z } from "zod";
import { integer, value } from "../define.ts";

const odds = z.number().min(2).max(1e9);

export const canary = {
  "canary.rollbackOdds": value(
    odds,
    60,
    "A canary is rolled back once the odds that it loses more matches than the stable build reach this to 1.",
  ),
  "canary.minLostMatches": integer(
    3,
    1,
    1_000_000,
    "A canary is not rolled back before it has lost this many matches.",
  ),
  "canary.promotionOdds": value(
    odds,
    100,
    "A canary is promoted once the odds that it is as good, and not worse by the margin, reach this to 1.",
  ),
  "canary.marginPercent": value(
    z.number().min(0.01).max(90),
    10,
    "That margin, in percent of all matches. A smaller one needs more matches.",
  ),
  "canary.longestMatchSeconds": value(
    z
      .number()
      .min(0)
      .max(30 * 24 * 3600),
    7_200,
    "How long a promotion waits for the canary's first 40 matches to end.",
  ),
};

export const canaryPolicyIn = (settings: Record<keyof typeof canary, number>) => ({
  rollbackOdds: settings["canary.rollbackOdds"],
  minLostMatches: settings["canary.minLostMatches"],
  promotionOdds: settings["canary.promotionOdds"],
  marginPercent: settings["canary.marginPercent"],
  longestMatchSeconds: settings["canary.longestMatchSeconds"],
});
