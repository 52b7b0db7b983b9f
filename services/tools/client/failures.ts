// Reads what went wrong with one request: from the api, from the allocator behind it, from a proxy, or from the network.
import { type ErrorReason, MatchyardError } from "./errors.ts";

/** One request's failure. */
export class RequestError extends MatchyardError {
  /** Nothing shows that the request was refused, so it may have been carried out. */
  readonly isUncertain: boolean;

  constructor(reason: ErrorReason, message: string, isUncertain = false) {
    super(reason, message);
    this.isUncertain = isUncertain;
  }
}

/** The allocator's errors are told apart by their gRPC code. Their HTTP status misleads: a bad field gives 500. */
const REASON_BY_GRPC_CODE: Record<number, ErrorReason> = {
  1: "OutcomeUnknown",
  3: "Invalid",
  4: "OutcomeUnknown",
  5: "NotFound",
  7: "Forbidden",
  8: "NoCapacity",
  9: "Invalid",
  // Another try with this key went to another cluster, and a repeat follows it there.
  10: "OutcomeUnknown",
  14: "Unavailable",
  16: "Unauthorized",
  422: "Invalid",
};

const REASON_BY_PROXY_STATUS: Record<number, ErrorReason> = {
  401: "Unauthorized",
  403: "Forbidden",
  408: "Unavailable",
  413: "TooLarge",
  429: "Overloaded",
};

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const BAD_TLS = /CERT|UNABLE_TO_|WRONG_VERSION_NUMBER/;

/** Undefined unless the text is a JSON object. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

/** It may be a proxy's page, so it is not quoted. */
export const badResponse = (what: string): RequestError =>
  new RequestError("BadResponse", `the answer is not ${what}; check that the url is that of Matchyard's api`, true);

export function refusalOf(status: number, text: string): RequestError {
  const { code, reason, message, retryable, details } = parseObject(text) ?? {};
  if (typeof code === "number" && typeof message === "string") {
    const fromApi = typeof reason === "string" && typeof retryable === "boolean" ? (reason as ErrorReason) : undefined;
    const fromAllocator = Array.isArray(details) ? (REASON_BY_GRPC_CODE[code] ?? "Internal") : undefined;
    const known = fromApi ?? fromAllocator;
    if (known) return new RequestError(known, message, known === "OutcomeUnknown" || known === "Internal");
  }
  // A proxy may have passed the request on before it failed.
  if (status >= 500) return new RequestError("Unavailable", `the api's address answered with HTTP ${status}`, true);
  const proxyReason = REASON_BY_PROXY_STATUS[status] ?? "BadResponse";
  return new RequestError(proxyReason, `something other than Matchyard's api answered, with HTTP ${status}`);
}

/** The error of `fetch` is not kept as the cause, because it can hold bytes that the other side sent back. */
export function networkFailure(error: unknown, origin: string): RequestError {
  const { cause = error } = error as { cause?: unknown };
  const { code = "", message } = cause as { code?: string; message: string };
  const text = `the connection to ${origin} failed: ${message || code}`;
  // As in a browser, `fetch` refuses the ports of some other protocols.
  if (BAD_TLS.test(code) || message === "bad port") return new RequestError("Invalid", text);
  return new RequestError("Unavailable", text, !NEVER_CONNECTED.test(code));
}
