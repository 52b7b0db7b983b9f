// Admits everything, and answers the aggregated API's discovery. Once it stops, its webhooks refuse everything.
import { createServer } from "node:https";
import { text } from "node:stream/consumers";

createServer({ cert: process.env.cert, key: process.env.key }, async (request, response) => {
  const body = await text(request);
  const answer = (value) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
  if (request.url.startsWith("/review")) {
    const { apiVersion, kind, request: review } = JSON.parse(body);
    return answer({ apiVersion, kind, response: { uid: review.uid, allowed: true } });
  }
  if (!request.url.startsWith("/apis/allocation.agones.dev/v1")) return response.writeHead(404).end();
  const resources = [
    { name: "gameserverallocations", kind: "GameServerAllocation", namespaced: true, verbs: ["create"] },
  ];
  answer({ apiVersion: "v1", kind: "APIResourceList", groupVersion: "allocation.agones.dev/v1", resources });
}).listen(8081);
process.on("SIGTERM", () => process.exit(0));
