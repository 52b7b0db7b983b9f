// Each of the last four lines must fail to compile.
import { Client } from "matchyard";

const client = new Client({ url: "", token: "" });

client.allocate({ namespace: "default", gameServerSelectors: [{ gameServerState: "Allocated" }] });
client.allocate({ namespace: "default" }).then(({ counters }) => counters.seats.count + 1);
client.follow({ type: "MatchEnded" });
client.matches({ outcome: "Lost" });
