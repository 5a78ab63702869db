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

/** Over `n` seeds. One alone has no deviation. */
export interface Mean {
  mean: number;
  deviation: number | null;
  n: number;
}

/** NaN, the infinities and very large integers come as `{number: text}`. */
export type Value = string | number | boolean | null | { number: string } | Mean;

export interface RunHeading {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  /** How many trials it will have, as far as that is known. */
  size: number;
  /** While a live run has a `max_time`. If `alone`, nothing else bounds its size. */
  time_limit?: { spent_s: number; limit_s: number; alone: boolean } | null;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
}

export interface Experiment {
  name: string;
  output_path: string;
  best: string | null;
  runs: ((RunHeading & { best: string | null }) | UnreadableRun)[];
}

interface UnreadableRun {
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
  note: string;
  values: Value[];
  /** The lowest and the highest of each of the run's `metrics`; empty if it was not logged. */
  extremes: Value[][];
  /** The columns of the parameters that it was not given. */
  lacks?: number[];
  pruned?: boolean;
  /** These three are in the row of a group of seeds. `counted` of its `size` trials have a result. */
  members?: number[];
  size?: number;
  counted?: number;
}

/** What stands in for the run's own fields while its seeds are grouped. */
export interface Seeds extends Pick<RunTable, 'best' | 'best_score' | 'drawn' | 'drawable'> {
  groups: TrialRow[];
}

export type Scored = [trial: number, score: Value, isStopped: boolean];

export interface Search {
  maximize: boolean;
  scored: number;
  /** All of those, or a sample. */
  points: Scored[];
  /** The trials that were the best so far. */
  records: Scored[];
  effects: { name: string; share: number; clear: boolean }[];
  verdict: string;
}

export type Kind = 'param' | 'metric' | 'info' | 'version';

export interface RunTable extends RunHeading {
  plan: string;
  note: string;
  cluster: string;
  reason: string;
  problems: string[];
  remarks: string[];
  cleaned: boolean;
  objective: string | null;
  /** Which of its values ranks the trials. */
  statistic: 'last' | 'min' | 'max';
  objective_label: string | null;
  best: number | null;
  best_score: Value;
  drawn: number[];
  /** In a report, the only trials whose curves are there. */
  drawable?: number[];
  /** `key` is the name without a prefix, and `lower` tells whether lower is better. */
  columns: { name: string; kind: Kind; key: string; lower: boolean; swept: boolean }[];
  /** Those that have curves. */
  metrics: string[];
  trials: TrialRow[];
  seeds?: Seeds | null;
  search?: Search | null;
  /** Set by the view, on a table whose rows are its groups. */
  grouped?: boolean;
}

export type Axis = 'step' | 'relative' | 'wall';

/** A long curve comes in buckets: then `values` are their means, between `lows` and `highs`. */
export interface Curve {
  trial: number;
  metric: string;
  started: number;
  steps: number[];
  seconds: number[];
  values: Value[];
  lows: Value[] | null;
  highs: Value[] | null;
  /** How many points each of them stands for. */
  merged: number;
  /** Which of them hold a NaN or an infinity. */
  broken: number[];
  /** For a group of seeds, whose means are then the `values`. */
  band?: Band;
}

export interface Band {
  deviations: Value[];
  /** How many of the `size` seeds have a value at each step. */
  counts: number[];
  size: number;
  /** Whether zooming would show more. */
  coarse: boolean;
}

export interface Curves {
  curves: Curve[];
  problem: string | null;
}

export interface Figure {
  name: string;
  png?: string;
  plotly?: string;
}

export interface TrialDetails {
  params: [string, Value][];
  seed: Value;
  reason: string;
  warnings: string[];
  error: string;
  attempts: {
    attempt: number;
    version: number;
    host: string;
    job_id: string;
    device: string;
    status: Status | null;
    reason: string;
    elapsed_s: number | null;
    usage: string;
  }[];
  log: string;
  files: { name: string; size: string }[];
  figures: Figure[];
}

export interface RunDetails {
  facts: [string, string][];
  texts: [string, string][];
}

export interface Difference {
  /** A name, then its values in each run. */
  params: string[][];
  sources: { run: string; name: string; lines: string[] }[];
}

interface Launch {
  mode: string;
  cluster: string;
  pool: number;
  max_trials: number | null;
  max_time: string | null;
  seed: string | null;
}

/** A notebook's output, by MIME type. */
export type Bundle = Record<string, string | Record<string, string | number>>;

export type Loadable = 'model' | 'history' | 'output';

export interface AboutFile {
  run: string;
  trial: number;
  name: string;
}

export interface Holding {
  key: string;
  project: string;
  run: string;
  status: Status;
  summary: string;
  problem: string;
}

type Settings = Partial<Record<string, string | string[]>>;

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

export interface Board {
  name: string;
  output_path: string;
  status: 'creating' | 'running' | 'stopped';
  problem: string;
  has_files: boolean;
  url: string;
}

interface Said {
  message?: string;
}

export const MAX_DRAWN_TRIALS = 200;

/** Each request's arguments, and its reply. */
export interface Requests {
  runs: [object, { project: string; experiments: Experiment[] }];
  run: [{ run: string }, RunTable];
  curves: [
    {
      run: string;
      trials: number[];
      grouped?: boolean;
      metrics?: string[];
      axis?: Axis;
      low?: number;
      high?: number;
    },
    Curves,
  ];
  trial: [{ run: string; trial: number }, TrialDetails];
  details: [{ run: string }, RunDetails];
  diff: [{ runs: string[] }, Difference];
  /** Each parameter's name, values and default. */
  form: [{ run: string }, Launch & { params: [string, string, string][]; strategy: string }];
  again: [
    { run: string; params: Record<string, string> } & Launch,
    { id: string; message: string },
  ];
  file: [AboutFile & { offset: number }, { data: string; size: number }];
  csv: [{ run: string }, { text: string }];
  code: [{ run: string; trial: number; what: Loadable }, { code: string }];
  note: [{ run: string; trial: number; text: string }, Said];
  report: [{ runs: string[]; html?: boolean }, { page?: string; code?: string; bundle?: Bundle }];
  board: [{ experiment: string }, Board];
  tensorboard: [{ experiment: string; action: 'start' | 'stop' | 'delete' }, Board];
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
  bands: Curves | null;
}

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
