/** What the view asks of its host. The requests, replies and shared constants come from Python. */
import type { Requests, Status, Update } from './protocol.generated';

export * from './protocol.generated';

export type AboutFile = Omit<Requests['file'][0], 'offset'>;

export interface Source {
  request<Name extends keyof Requests>(
    name: Name,
    args: Requests[Name][0],
  ): Promise<Requests[Name][1]>;
  /** Where a browser can fetch a downloaded file by itself. */
  urlOf?: (file: AboutFile) => string;
  /** A report's: nothing can be changed or refreshed. */
  readOnly?: boolean;
  /** Present while a cell waits for the run, and sends updates unasked. Returns its undoing. */
  subscribe?: (listener: (update: Update) => void) => () => void;
}

export function isLive(status: Status): boolean {
  return status === 'queued' || status === 'running';
}
