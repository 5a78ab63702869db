/** What the view asks of its host. It mirrors jupyter_expman/views/protocol.py and replies.py. */

/** The package's version. A widget uses the lab extension's view only if the two agree. */
export const VERSION = '0.1.0';

export type Status =
  | 'queued'
  | 'running'
  | 'complete'
  | 'stopped'
  | 'canceled'
  | 'error'
  | 'interrupted'
  | 'discarded';

/** NaN, the infinities and very large integers come as `{number: text}`. */
export type Value = string | number | boolean | null | { number: string };

export interface RunHeading {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  size: number;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
}

export interface UnreadableRun {
  id: string;
  experiment: string;
  unreadable: string;
}

export interface TrialRow {
  number: number;
  status: Status;
  progress: number | null;
  elapsed_s: number | null;
  warned: boolean;
  download: 'nothing' | 'available' | 'done' | 'gone';
  values: Value[];
}

export interface RunTable extends RunHeading {
  plan: string;
  note: string;
  cluster: string;
  reason: string;
  problems: string[];
  remarks: string[];
  cleaned: boolean;
  objective: string | null;
  best: number | null;
  best_score: Value;
  drawn: number[];
  columns: { name: string; kind: 'param' | 'metric' | 'info' | 'version' }[];
  trials: TrialRow[];
}

export interface Curve {
  trial: number;
  metric: string;
  label: string;
  steps: number[];
  values: Value[];
}

export interface Curves {
  curves: Curve[];
  problem: string | null;
}

export interface TrialDetails {
  number: number;
  label: string;
  status: Status;
  reason: string;
  warnings: string[];
  error: string;
  attempts: number;
  host: string | null;
  job_id: string | null;
  log: string;
}

export interface Holding {
  key: string;
  project: string;
  run: string;
  status: Status;
  summary: string;
  problem: string;
}

export type Settings = Partial<Record<string, string | string[]>>;

export interface Cluster {
  name: string;
  /** As resolved, from every file. */
  settings: Settings;
  problem: string;
  /** Where a change is saved, and what that file says now. */
  file: string;
  own: Settings;
}

export interface Check {
  stages: { name: string; problem: string | null }[];
  note: string;
  running: boolean;
  given_up: boolean;
}

interface Said {
  message?: string;
}

export const MAX_DRAWN_TRIALS = 200;

/** Each request's arguments, and its reply. */
export interface Requests {
  runs: [object, { project: string; runs: (RunHeading | UnreadableRun)[] }];
  run: [{ run: string }, RunTable];
  curves: [{ run: string; trials: number[] }, Curves];
  trial: [{ run: string; trial: number }, TrialDetails];
  refresh: [{ run?: string }, Said];
  jobs: [object, { jobs: Holding[] }];
  download: [{ run: string; trials?: number[] }, Said];
  cleanup: [
    { run: string; force?: boolean },
    { cleaned: boolean; losses: string[]; total: string },
  ];
  delete: [{ run: string }, Said];
  stop: [{ run: string; trial?: number }, Said];
  cancel: [{ run: string; trial?: number }, Said];
  restart: [{ run: string; trial: number }, Said];
  discard: [{ run: string; trial: number }, Said];
  resume: [{ run: string }, Said];
  clusters: [object, { file: string; clusters: Cluster[] }];
  profile: [{ name: string; changes: Record<string, string | number | string[] | null> }, Said];
  check: [{ name: string }, Check];
  uncheck: [{ name: string }, Check];
  checking: [{ name: string }, Check];
}

export interface Update {
  run: RunTable;
  curves: Curves;
}

export interface Source {
  request<Name extends keyof Requests>(
    name: Name,
    args: Requests[Name][0],
  ): Promise<Requests[Name][1]>;
  /** Present while a cell waits for the run, and sends updates unasked. Returns its undoing. */
  subscribe?: (listener: (update: Update) => void) => () => void;
}

export function isLive(status: Status): boolean {
  return status === 'queued' || status === 'running';
}
