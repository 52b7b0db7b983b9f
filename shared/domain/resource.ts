import type { Resource } from "./entities.ts";

/**
 * A Kubernetes object stands for it. It then stays in the log until that object is gone, and when its owner is
 * deleted it is left to Kubernetes's garbage collector, which alone knows whether the user chose to orphan it.
 */
export const hasObject = ({ object }: Resource): boolean => object !== undefined && !object.gone;
