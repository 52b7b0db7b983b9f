import { hasObject } from "../../../shared/domain/entities.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { type Controller, emit, nothing } from "../../../shared/domain/rule.ts";

/** The kinds that own nothing, and so wait only for their Kubernetes object. */
const DELETED = { fas: "AutoscalerDeleted", gsap: "AllocationPolicyDeleted" } as const;

type Leaf = keyof typeof DELETED;

const isLeaf = (kind: string): kind is Leaf => Object.hasOwn(DELETED, kind);

export const removal: Controller = {
  rule: {
    name: "removal",
    version: 1,
    logsInput: true,
    decide(state, entity) {
      const kind = kindOf(entity);
      if (!isLeaf(kind)) return nothing;
      const resource = state.get(kind, entity);
      return resource?.deletionMs === undefined || hasObject(resource)
        ? nothing
        : emit({ type: DELETED[kind], entity });
    },
  },
  subjects: (state) => Object.keys(DELETED).flatMap((kind) => Array.from(state.all(kind as Leaf), ({ key }) => key)),
  affectedBy: (_state, { event }) => (isLeaf(kindOf(event.entity)) ? [event.entity] : []),
};
