// Schemas of the path and query parameters that several routes share.
import { z } from "zod";
import { DEFAULT_NAMESPACE } from "../../shared/agones/names.ts";
import { kindNamed, VIEW_KINDS, type ViewKind } from "../../shared/domain/view-kinds.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { Refusal } from "./errors.ts";

export const booleanParameter = z.stringbool().meta({ type: "boolean" });

export const namespaceParameter = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be at most 63 lower-case letters, digits and hyphens");

/** The kind is part of the path, so an unknown kind is a route that does not exist. */
function parseKind(text: string): ViewKind {
  try {
    return kindNamed(text);
  } catch (error) {
    throw new Refusal("NotFound", messageOf(error));
  }
}

const plurals = Object.values(VIEW_KINDS).map(({ plural }) => plural);

export const kindParameter = z
  .string()
  .transform(parseKind)
  .describe(`One of ${plurals.join(", ")}, in any spelling that kubectl takes.`);

/** The parameters of a route about one object. Together their values make a `Target`. */
export const objectParameters = {
  params: z.object({ kind: kindParameter, name: z.string() }),
  query: z.strictObject({ namespace: namespaceParameter.default(DEFAULT_NAMESPACE) }),
};
