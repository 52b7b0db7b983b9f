import { hasKubeObject } from "../../../shared/domain/entities.ts";
import { kindOf } from "../../../shared/domain/keys.ts";
import { type Controller, emit, nothing } from "../../../shared/domain/rule.ts";

/** Autoscalers and allocation policies own nothing, so their deletion waits only for their Kubernetes object. */
const DELETED_EVENT_BY_KIND = { fas: "AutoscalerDeleted", gsap: "AllocationPolicyDeleted" } as const;

type ChildlessKind = keyof typeof DELETED_EVENT_BY_KIND;

const isChildless = (kind: string): kind is ChildlessKind => Object.hasOwn(DELETED_EVENT_BY_KIND, kind);

/** Finishes the deletion of an autoscaler or an allocation policy. */
export const removal: Controller = {
  rule: {
    name: "removal",
    version: 1,
    logsInput: true,
    decide(state, entity) {
      const kind = kindOf(entity);
      if (!isChildless(kind)) return nothing;
      const resource = state.get(kind, entity);
      if (resource?.deletionMs === undefined || hasKubeObject(resource)) return nothing;
      return emit({ type: DELETED_EVENT_BY_KIND[kind], entity });
    },
  },
  subjects: (state) =>
    Object.keys(DELETED_EVENT_BY_KIND).flatMap((kind) =>
      Array.from(state.all(kind as ChildlessKind), ({ key }) => key),
    ),
  affectedBy: (_state, { event }) => (isChildless(kindOf(event.entity)) ? [event.entity] : []),
};
