// The routes that show a fleet's rollout, and those that steer it.
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { controlRollout, type RolloutAction } from "../../../shared/domain/control-rollout.ts";
import { USE_KUBECTL } from "../../../shared/domain/delete-and-scale.ts";
import type { Fleet } from "../../../shared/domain/entities.ts";
import { MATCH_LEVEL, needsLevel } from "../../../shared/domain/format.ts";
import { revisionOf } from "../../../shared/domain/rollout.ts";
import { rolloutStatusOf } from "../../../shared/domain/rollout-status.ts";
import { dryRun } from "../../../shared/domain/rule.ts";
import { isShadow } from "../../../shared/domain/takeover.ts";
import { describeMissingRevision, undoRollout } from "../../../shared/domain/undo-rollout.ts";
import { keyOfTarget, notFoundMessage, type ResourceTarget } from "../../../shared/domain/view-kinds.ts";
import { templateView } from "../../../shared/domain/views.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { PerToken } from "../access.ts";
import { Refusal } from "../errors.ts";
import type { ConcurrencyLimit } from "../limit.ts";
import { booleanParameter, objectParameters } from "../parameters.ts";
import { actionResponse, historyResponse, revisionResponse, statusResponse, undoResponse } from "../rollout-schemas.ts";
import { route } from "../route.ts";

const ROOT = "/v1/:kind/:name/rollout";

const ACTION_SUMMARIES: Record<RolloutAction, string> = {
  pause: "Hold a fleet's rollout at its present share",
  resume: "Let a paused rollout go on",
  promote: "End a canary, and roll its revision out to the whole fleet",
  retry: "Give a revision that was rolled back another canary",
};

const revisionParameter = z
  .string()
  .regex(/^\d{1,10}$/, "must be a whole number")
  .transform(Number);

function fleetKeyOf(target: ResourceTarget): string {
  if (target.kind !== "fleet") throw new Refusal("Invalid", "only a fleet has rollouts");
  return keyOfTarget(target);
}

const notFound = (target: ResourceTarget) => new Refusal("NotFound", notFoundMessage(target));
const aboutFleet = ({ name }: { name: string }, message: string): string => `Fleet "${name}": ${message}`;

function readRoutes(server: FastifyInstance, context: ServiceContext, reads: PerToken<ConcurrencyLimit>): void {
  const { reader, settings } = context;

  async function readFleet(target: ResourceTarget, { tokenKind }: FastifyRequest): Promise<Fleet> {
    const key = fleetKeyOf(target);
    await reads[tokenKind].run(() => reader.catchUp());
    if (settings["api.shadow"] || isShadow(reader.state)) {
      throw new Refusal("Forbidden", "this Matchyard is a shadow, which keeps no revisions; Agones does the rollouts");
    }
    const fleet = reader.state.fleet(key);
    if (!fleet) throw notFound(target);
    return fleet;
  }

  function historyOf(fleet: Fleet) {
    if (reader.state.level < MATCH_LEVEL) throw new Refusal("Conflict", needsLevel("rollout history", MATCH_LEVEL));
    return rolloutStatusOf(reader.state, fleet).revisions;
  }

  route(
    server,
    {
      method: "GET",
      url: ROOT,
      access: "read",
      id: "getRollout",
      summary: "How far a fleet's rollout has come",
      ...objectParameters,
      response: statusResponse,
    },
    async ({ params, query, request }) => {
      const fleet = await readFleet({ ...params, ...query }, request);
      if (fleet.deletionMs !== undefined) throw new Refusal("Conflict", aboutFleet(fleet, "it is being deleted"));
      return rolloutStatusOf(reader.state, fleet);
    },
  );

  route(
    server,
    {
      method: "GET",
      url: `${ROOT}/revisions`,
      access: "read",
      id: "listRevisions",
      summary: "A fleet's revisions",
      ...objectParameters,
      response: historyResponse,
    },
    async ({ params, query, request }) => ({ items: historyOf(await readFleet({ ...params, ...query }, request)) }),
  );

  route(
    server,
    {
      method: "GET",
      url: `${ROOT}/revisions/:revision`,
      access: "read",
      id: "getRevision",
      summary: "One revision of a fleet, with its template",
      params: objectParameters.params.extend({ revision: revisionParameter }),
      query: objectParameters.query,
      response: revisionResponse,
    },
    async ({ params, query, request }) => {
      const fleet = await readFleet({ ...params, ...query }, request);
      const status = historyOf(fleet).find(({ revision }) => revision === params.revision);
      const revision = revisionOf(fleet, params.revision);
      if (status && revision) return { ...status, template: templateView(revision.template) };
      throw new Refusal("NotFound", aboutFleet(fleet, describeMissingRevision(fleet, params.revision)));
    },
  );
}

function writeRoutes(server: FastifyInstance, { reader, writer, clock }: ServiceContext, reads: ConcurrencyLimit) {
  for (const action of Object.keys(ACTION_SUMMARIES) as RolloutAction[]) {
    route(
      server,
      {
        method: "POST",
        url: `${ROOT}/${action}`,
        access: "write",
        id: `${action}Rollout`,
        summary: ACTION_SUMMARIES[action],
        ...objectParameters,
        response: actionResponse,
      },
      async ({ params, query }) => {
        const target = { ...params, ...query };
        const { result } = await writer.commit(controlRollout, { fleet: fleetKeyOf(target), action });
        if (result.is === "notFound") throw notFound(target);
        if (result.is === "refused") throw new Refusal("Conflict", aboutFleet(target, result.message));
        return { changed: result.is === "done" };
      },
    );
  }

  route(
    server,
    {
      method: "POST",
      url: `${ROOT}/undo`,
      access: "write",
      id: "undoRollout",
      summary: "Give a fleet the template of an earlier revision",
      params: objectParameters.params,
      query: objectParameters.query.extend({
        toRevision: revisionParameter
          .optional()
          .describe("If absent or 0, the stable revision of a split fleet, or else the one before the current."),
        dryRun: booleanParameter.optional(),
      }),
      response: undoResponse,
    },
    async ({ params, query: { namespace, toRevision, dryRun: isDryRun } }) => {
      const target = { ...params, namespace };
      const input = { fleet: fleetKeyOf(target), ...(toRevision && { toRevision }) };
      if (isDryRun) await reads.run(() => reader.catchUp());
      const { result } = isDryRun
        ? dryRun(reader.state, undoRollout, input, clock.now())
        : await writer.commit(undoRollout, input);
      if (result.is === "notFound") throw notFound(target);
      if (result.is === "refused") throw new Refusal("Conflict", aboutFleet(target, result.message));

      const { number: revision, template } = result.revision;
      const answer = { changed: result.is === "done", revision, template: templateView(template) };
      if (result.is !== "needsKubectl") return answer;
      if (isDryRun) return { ...answer, needsKubectl: true as const };
      throw new Refusal("Conflict", aboutFleet(target, `${USE_KUBECTL}; a dry run gives the template`));
    },
  );
}

export function rolloutRoutes(server: FastifyInstance, context: ServiceContext, reads: PerToken<ConcurrencyLimit>) {
  readRoutes(server, context, reads);
  writeRoutes(server, context, reads.full);
}
