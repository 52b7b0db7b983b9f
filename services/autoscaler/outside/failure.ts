/** Its message goes to the event log, so it is the same each time and holds nothing of a URL or a reply. */
export class Failure extends Error {
  /** For the service's own log. */
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}
