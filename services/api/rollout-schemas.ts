// What the routes of a fleet's rollout answer.
import { z } from "zod";
import { matchCountsSchema } from "../../shared/domain/entities.ts";

const revision = z
  .strictObject({
    revision: z.int(),
    since: z.iso.datetime(),
    changeCause: z.string().optional(),
    images: z.array(z.string()),
    role: z.enum(["current", "stable", "old"]),
    percent: z.number().optional().describe("Its share of new matches, while the fleet is split."),
    set: z.string().optional(),
    ready: z.int(),
    allocated: z.int(),
    matches: matchCountsSchema.extend({ running: z.int() }).optional().describe("What the canary counted on it."),
  })
  .meta({ id: "Revision" });

const template = z.looseObject({}).describe("The revision's template, as in a Fleet's spec.");

const verdict = z.strictObject({
  is: z.enum(["Promoted", "RolledBack"]),
  time: z.iso.datetime(),
  reason: z.string(),
  message: z.string(),
});

export const statusResponse = z
  .strictObject({
    phase: z.enum(["Complete", "Progressing", "Failed"]),
    reason: z.string().describe("As in the fleet's Progressing condition."),
    message: z.string(),
    paused: z.boolean(),
    revisions: z.array(revision).describe("Oldest first."),
    canary: z
      .strictObject({
        since: z.iso.datetime(),
        oddsOfWorse: z.number(),
        oddsOfSame: z.number(),
        verdict: verdict.optional(),
      })
      .optional(),
  })
  .meta({ id: "RolloutStatus" });

export const historyResponse = z.strictObject({ items: z.array(revision).describe("Oldest first.") });
export type HistoryResponse = z.infer<typeof historyResponse>;

export const revisionResponse = revision.extend({ template });
export type RevisionResponse = z.infer<typeof revisionResponse>;

export const actionResponse = z.strictObject({ changed: z.boolean().describe("False if it was that way already.") });
export type ActionResponse = z.infer<typeof actionResponse>;

export const undoResponse = actionResponse.extend({
  revision: z.int().describe("The number that the template has had until now."),
  template,
  needsKubectl: z
    .literal(true)
    .optional()
    .describe("Only in a dry run. The template must be set on the fleet's Kubernetes object."),
});
export type UndoResponse = z.infer<typeof undoResponse>;
