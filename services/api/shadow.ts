import type { FastifyRequest } from "fastify";
import { isShadow } from "../../shared/domain/shadow.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Refusal } from "./errors.ts";

/** A hook. A change would reach no game server, and would falsify the record. */
export const refuseChangesInShadow =
  ({ settings, reader }: ServiceContext) =>
  async ({ routeOptions }: FastifyRequest): Promise<void> => {
    const { operation } = routeOptions.config;
    // A shadow's log is upgraded like any other.
    if (operation?.access !== "write" || operation.id === "raiseFormat") return;
    if (!settings["api.shadow"] && !isShadow(reader.state)) return;
    throw new Refusal("Forbidden", "this Matchyard is a shadow, which only records; make changes through Agones");
  };
