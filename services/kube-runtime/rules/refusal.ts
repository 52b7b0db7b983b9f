/** Forbidden for now only: a new namespace gets its service account and its quota's totals a moment later. */
const PASSING = /error looking up service account|status unknown for quota/;
/** Malformed or denied by a webhook, forbidden, too large, and invalid. */
const REFUSALS = [400, 403, 413, 422];

/** Whether sending the same pod again would get the same answer. */
export const isRefusal = ({ status, message }: { status: number; message: string }): boolean =>
  REFUSALS.includes(status) && !PASSING.test(message);

/** What to do about a refusal, if it is for want of rights in the namespace. */
export const adviceFor = (message: string): string =>
  message.includes('cannot create resource "pods"')
    ? "; add the namespace to the Helm value gameservers.namespaces, or set gameservers.anyNamespace=true"
    : "";
