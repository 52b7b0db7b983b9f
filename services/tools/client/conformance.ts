// Fails the build if the client's types stop saying what the api sends. The client does not import this file.
import type { MatchPage as SentMatchPage } from "../../../shared/domain/match-view.ts";
import type { MatchEnded } from "../../../shared/domain/matches.ts";
import type { EventView } from "../../../shared/log/event-views.ts";
import type { Failure } from "../../api/errors.ts";
import type { ErrorReason, FeedEvent, MatchEndedEvent, MatchPage } from "./index.ts";

type Fits<Sent extends Declared, Declared> = Sent;

export type Conformance = [
  Fits<SentMatchPage, MatchPage>,
  Fits<EventView, FeedEvent>,
  Fits<EventView & MatchEnded, Omit<MatchEndedEvent, "labels">>,
  Fits<Failure["reason"], ErrorReason>,
];
