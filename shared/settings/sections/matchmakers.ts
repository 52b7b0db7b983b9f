// The matchmakers that may call the api, and what each may do. Their tokens are in files, so these hold no secret.
import { z } from "zod";
import { map, text } from "../define.ts";

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

const rights = z.strictObject({
  namespaces: z
    .array(z.string().regex(NAMESPACE, "a namespace has at most 63 lower-case letters, digits and hyphens"))
    .min(1, "list at least one namespace, or leave `namespaces` out to allow all")
    .optional(),
  readMatches: z.boolean().optional(),
  multiCluster: z.boolean().optional(),
});
export type MatchmakerRights = z.infer<typeof rights>;

export const matchmakers = {
  "api.matchmakers": map(
    rights,
    {},
    "Tokens that can only allocate, as NAME: {namespaces, readMatches, multiCluster}. Empty: one, called `default`.",
  ),
  "api.matchmakerDirectory": text(
    "",
    "Holds each matchmaker's tokens in a file of its name. Empty: there are none, but `up` makes its own.",
  ),
};
