import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";

/** Keys with generated names that nothing has had since the horizon, so that one name has one history. */
export function unusedKeys(
  state: StateView,
  count: number,
  keyFor: (name: string) => EntityKey,
  ownerName: string,
  random: Random,
): EntityKey[] {
  const keys = new Set<EntityKey>();
  while (keys.size < count) {
    const key = keyFor(random.name(`${ownerName}-`));
    if (state.versionOf(key) === null) keys.add(key);
  }
  return [...keys];
}
