import type { IncomingMessage } from "node:http";
import { mayBeLost } from "../../shared/domain/recovery.ts";
import type { Reader } from "../../shared/log/reader.ts";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import type { Authenticator } from "./authenticator.ts";
import { type Admission, admitPod } from "./rules/pod-token.ts";

/** Decides on an upgrade request. Rejects if the log or the authenticator is away. */
export async function admit(
  request: IncomingMessage,
  authenticator: Authenticator,
  reader: Reader,
): Promise<Admission> {
  const url = URL.parse(request.url ?? "", "http://gateway");
  if (url?.pathname !== SIDECAR_PATH) return { status: 404, why: `sidecars connect to ${SIDECAR_PATH}` };
  const token = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  const bearer = token && (await authenticator.identify(token, request.socket.remoteAddress ?? ""));
  if (!bearer) return { status: 401, why: "the token is missing or not valid" };
  const greeting = url.searchParams;
  if (greeting.get("server") !== bearer.key) return { status: 403, why: "the token is for another GameServer" };
  // Otherwise a server that was created a moment ago would look gone.
  await reader.catchUp();
  const { logId, position } = reader.state;
  if (greeting.get("log") === logId && Number(greeting.get("position")) > position) {
    return { status: 503, why: "this gateway is behind the sidecar's copy" };
  }
  // To call it gone would drop the calls that its sidecar has acknowledged, and it may be adopted at any moment.
  if (!reader.state.server(bearer.key) && mayBeLost(reader.state, bearer.key)) {
    return { status: 503, why: "the recovered log has not adopted this GameServer; try again" };
  }
  return "podUid" in bearer ? admitPod(reader.state, bearer) : { server: bearer };
}
