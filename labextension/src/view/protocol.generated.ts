// Do not edit. `python -m scripts.typescript_types` writes this from jupyter_expman/views/,
// where reply_types/ and requests.py explain the fields.

export const VERSION = '0.2.0';

export const READ_REQUESTS = [
  'runs',
  'run',
  'curves',
  'used',
  'trial',
  'figures',
  'contents',
  'details',
  'form',
  'programs',
  'program',
  'diff',
  'order',
  'file',
  'csv',
  'code',
  'report',
  'saved',
  'usage',
  'board',
  'clusters',
  'checking',
];

export const MAX_PLOTTED_TRIALS = 200;

export const COLORS = [
  '#4e79a7',
  '#f28e2b',
  '#59a14f',
  '#e15759',
  '#b07aa1',
  '#17a2b8',
  '#c9a227',
  '#9c755f',
  '#e377c2',
  '#7f7f7f',
  '#6f5bd6',
  '#b5540b',
  '#1b9e77',
  '#c2185b',
  '#8bc34a',
  '#64b5f6',
  '#ff8a80',
  '#827717',
  '#26c6a6',
  '#ab47bc',
  '#d8b0f0',
  '#a080f8',
  '#0088f8',
  '#087808',
  '#b0c0a0',
  '#e83098',
  '#885888',
  '#d860f8',
  '#287868',
  '#0060e8',
  '#c09888',
  '#00b800',
  '#d81000',
  '#7890d0',
  '#c87800',
  '#f890f8',
  '#e8b0b0',
  '#80a890',
  '#00d848',
  '#b85088',
  '#00d0e8',
  '#f8b000',
  '#b898d0',
  '#a058f8',
  '#a09000',
  '#c00898',
  '#a05058',
  '#009800',
  '#a8c0e0',
  '#8870b8',
  '#f86000',
  '#c8c000',
  '#706848',
  '#e81860',
  '#f898c8',
  '#9038d8',
  '#1868b8',
  '#d058c0',
  '#488840',
  '#20a0e8',
  '#e0b078',
  '#f86888',
  '#30c068',
  '#d088f0',
  '#809060',
  '#7078f0',
  '#78b8c8',
  '#c87870',
  '#40d888',
  '#f850c0',
  '#007090',
  '#88a800',
  '#98a0f8',
  '#d888a0',
  '#587020',
  '#8850b0',
  '#308890',
  '#a0b068',
  '#f83020',
  '#d86098',
  '#90a0c0',
  '#6060a8',
  '#f870f8',
  '#b09058',
  '#d85008',
  '#b070c8',
  '#6890a8',
  '#4870d8',
  '#80c890',
  '#906010',
  '#c84860',
  '#c048e0',
  '#e08868',
  '#0088c8',
  '#20b0a0',
  '#5858f8',
  '#a06880',
  '#b0c870',
  '#608060',
  '#f84080',
  '#00b8d8',
];

export const MAX_FETCHED_FIGURES = 48;

export const LOG_FROM_RATIO = 50;

export const REPORT_MIME_TYPE = 'application/vnd.jupyter-expman.report+json';

export const REPORT_FORMAT = 1;

/** Each request's arguments, and its reply. */
export interface Requests {
  runs: [Record<string, never>, Runs];
  run: [{ run: string }, RunTable];
  curves: [
    {
      run: string;
      trials?: number[];
      grouped?: boolean;
      metrics?: string[];
      x?: string | null;
      axis?: Axis;
      low?: number | null;
      high?: number | null;
    },
    Curves,
  ];
  used: [{ run: string; trials?: number[] }, UsageCurves];
  trial: [{ run: string; trial: number }, TrialDetails];
  figures: [{ run: string; trials?: number[] }, FigureList];
  contents: [{ run: string; keys: string[] }, FigureContents];
  details: [{ run: string }, RunDetails];
  form: [{ run: string }, RunForm];
  programs: [{ here?: string }, Programs];
  program: [{ here?: string; file?: string; example?: string; function?: string | null }, Program];
  diff: [{ runs: string[] }, Difference];
  order: [{ runs: string[] }, Order];
  file: [{ run: string; trial: number; name: string; offset?: number }, FileChunk];
  csv: [{ run: string }, Csv];
  code: [{ run: string; trial: number; what: Loadable }, Code];
  report: [{ runs: string[]; html?: boolean }, ReportCell | ReportPage];
  saved: [{ runs: string[] }, SavedCell];
  note: [{ run: string; text: string; before?: string | null; trial: number }, SavedNote];
  follow: [{ run: string; trial: number }, Log];
  usage: [{ run: string }, Message];
  annotate: [{ run: string; text: string; before?: string | null }, SavedNote];
  rank: [
    { run: string; maximize?: string | string[] | null; minimize?: string | string[] | null },
    Message,
  ];
  extend: [
    {
      run: string;
      cluster?: string | null;
      again?: boolean;
      params: Record<string, string>;
      top?: number | null;
      from_checkpoint?: boolean;
    },
    Continued,
  ];
  scale: [{ run: string; pool: number }, Message];
  again: [
    {
      params: Record<string, string>;
      mode: BatchMode;
      cluster: string;
      pool?: number | null;
      ranks?: number | null;
      max_trials?: number | null;
      max_time?: string | number | null;
      seed?: number | string | null;
      options?: Record<string, string>;
      run: string;
    },
    Submitted,
  ];
  start: [
    {
      params: Record<string, string>;
      mode: BatchMode;
      cluster: string;
      pool?: number | null;
      ranks?: number | null;
      max_trials?: number | null;
      max_time?: string | number | null;
      seed?: number | string | null;
      options?: Record<string, string>;
      here?: string;
      file: string;
      example?: string;
      function?: string;
      arguments?: string;
      python?: string;
      again?: boolean;
    },
    Started,
  ];
  replan: [
    {
      params: Record<string, string>;
      mode: BatchMode;
      cluster: string;
      pool?: number | null;
      ranks?: number | null;
      max_trials?: number | null;
      max_time?: string | number | null;
      seed?: number | string | null;
      options?: Record<string, string>;
      run: string;
    },
    Plan,
  ];
  plan: [
    {
      params: Record<string, string>;
      mode: BatchMode;
      cluster: string;
      pool?: number | null;
      ranks?: number | null;
      max_trials?: number | null;
      max_time?: string | number | null;
      seed?: number | string | null;
      options?: Record<string, string>;
      here?: string;
      file: string;
      example?: string;
      function?: string;
      arguments?: string;
      python?: string;
      again?: boolean;
    },
    Plan,
  ];
  refresh: [{ run?: string | null }, Done];
  jobs: [Record<string, never>, Jobs];
  download: [{ run: string; trials?: number[] | null }, Message];
  cleanup: [{ run: string; key?: string | null; force?: boolean }, Cleanup];
  delete: [{ run: string }, Done];
  stop: [{ run: string; trial?: number | null }, Message];
  cancel: [{ run: string; trial?: number | null; key?: string | null }, Message];
  restart: [{ run: string; trial: number; cluster?: string | null }, Message];
  discard: [{ run: string; trial: number }, Message];
  resume: [{ run: string; cluster?: string | null; again?: boolean }, Continued];
  board: [{ experiment: string }, Board];
  tensorboard: [{ experiment: string; action: 'start' | 'stop' | 'delete' }, Board];
  clusters: [Record<string, never>, Clusters];
  profile: [{ name: string; changes: Record<string, string | number | string[] | null> }, Message];
  rename: [{ name: string; to: string }, Message];
  remove: [{ name: string }, Message];
  check: [{ name: string }, Check];
  uncheck: [{ name: string }, Check];
  checking: [{ name: string }, Check];
}

export type Status =
  | 'queued'
  | 'running'
  | 'complete'
  | 'stopped'
  | 'canceled'
  | 'error'
  | 'interrupted'
  | 'discarded';

export type TimeLimit = { spent_s: number; limit_s: number; alone: boolean };

export type ListedRun = {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  size: number;
  time_limit: TimeLimit | null;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
  best: string | null;
  note: string;
  text: string;
};

/** A run that is damaged, or from a newer version. `unreadable` says which, and what to do. */
export type UnreadableRun = { id: string; experiment: string; unreadable: string };

export type Experiment = {
  name: string;
  output_path: string;
  best: string | null;
  runs: (ListedRun | UnreadableRun)[];
};

export type Runs = { project: string; experiments: Experiment[] };

/** NaN, an infinity, or an integer that is too large for JavaScript. */
export type NumberAsText = { number: string };

/** A mean over `n` seeds. One seed alone has no standard deviation. */
export type Mean = { mean: number; deviation: number | null; n: number };

export type Value = boolean | number | string | NumberAsText | Mean | null;

export type Kind = 'param' | 'metric' | 'info' | 'version' | 'parent';

export type TableColumn = {
  name: string;
  kind: Kind;
  key: string;
  swept: boolean;
  lower: boolean;
  basis?: 'objective' | 'name' | 'curves' | 'nothing';
};

/** The row of a trial, or of a group of seeds, which has the number of its first trial. */
export type TrialRow = {
  number: number;
  status: Status;
  progress: number | null;
  elapsed_s: number | null;
  warned: boolean;
  download: 'nothing' | 'available' | 'done' | 'gone';
  note: string;
  values: Value[];
  extremes: Value[][];
  lacks?: number[];
  pruned?: boolean;
  has_figures?: boolean;
  on_front?: boolean;
  rank?: number;
  members?: number[];
  size?: number;
  counted?: number;
};

/** What stands in for the run's own fields while its seeds are grouped. */
export type SeedGroups = {
  best: number | null;
  best_score: Mean | null;
  drawn: number[];
  drawable?: number[];
  groups: TrialRow[];
};

export type Scored = [number, Value, boolean];

export type Effect = { name: string; share: number; clear: boolean };

export type Search = {
  maximize: boolean;
  of_means?: boolean;
  scored: number;
  points: Scored[];
  records: Scored[];
  effects: Effect[];
  verdict: string;
};

export type Ranking = { metric: string; maximize: boolean; statistic: string };

/** What the reruns of `confirm` show. */
export type Verdict = { text: string; confirmed: boolean };

/** How much of one limit a run has used. */
export type Spent = { text: string; share: number };

/** The trials of a run with two objectives. With seeds, its groups, by their means. */
export type Front = {
  labels: string[];
  maximize: boolean[];
  points: [number, Value, Value][];
  best: number[];
};

export type RunTable = {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  size: number;
  time_limit: TimeLimit | null;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
  plan: string;
  note: string;
  cluster: string;
  reason: string;
  problems: string[];
  remarks: string[];
  cleaned: boolean;
  objective: string | null;
  statistic: 'last' | 'min' | 'max';
  objective_label: string | null;
  best: number | null;
  best_score: Value;
  drawn: number[];
  columns: TableColumn[];
  metrics: string[];
  trials: TrialRow[];
  seeds: SeedGroups | null;
  search: Search | null;
  objectives?: Ranking[];
  lead?: string;
  verdict?: Verdict | null;
  budget?: Spent[];
  failures?: number;
  front?: Front | null;
  time_left_s?: number | null;
  sharing?: string;
  pool?: number;
  tracked?: boolean;
  failed_by_code?: number;
};

export type Axis = 'step' | 'relative' | 'wall';

export type Band = { deviations: Value[]; counts: number[]; size: number; coarse: boolean };

/** A long curve comes in buckets: then `values` are their means, between `lows` and `highs`. */
export type Curve = {
  trial: number;
  metric: string;
  started: number;
  steps: number[];
  seconds: number[];
  values: Value[];
  lows: Value[] | null;
  highs: Value[] | null;
  merged: number;
  broken: number[];
  band?: Band;
};

export type Curves = { curves: Curve[]; problem: string | null };

/** Their `metric` is a title, and their `seconds` count the trial's running time. They have no steps. */
export type UsageCurves = { curves: Curve[] };

export type Attempt = {
  attempt: number;
  version: number;
  host: string;
  job_id: string;
  device: string;
  status: Status | null;
  reason: string;
  elapsed_s: number | null;
  resources: string;
  usage: string;
};

export type TrialFile = { name: string; path: string; size: string };

export type Figure = {
  png?: string;
  plotly?: string;
  text?: string;
  problem?: string;
  name: string;
  trial?: number;
  step?: number | null;
};

export type TrialDetails = {
  params: [string, Value][];
  seed: Value;
  parent: number | null;
  thinned_by: number | null;
  reason: string;
  warnings: string[];
  error: string;
  attempts: Attempt[];
  log: string;
  files: TrialFile[];
  figures: Figure[];
};

/** All that a trial has shown under one name. A figure without a step has one key, and no steps. */
export type FigureSeries = { trial: number; name: string; steps: number[]; keys: string[] };

export type FigureList = { figures: FigureSeries[] };

/** It has one of these. */
export type FigureContent = { png?: string; plotly?: string; text?: string; problem?: string };

export type FigureContents = { contents: Record<string, FigureContent> };

export type Needs = { title: string; needs: [string, string][] };

/** What to ask for next time. */
export type Advice = { groups: Needs[]; options: string; saving: string };

export type RunDetails = { advice?: Advice; facts: [string, string][]; texts: [string, string][] };

export type BatchMode = 'batch-sequential' | 'batch-simultaneous';

/** What the forms New run, Run again and Extend start from. */
export type RunForm = {
  params: [string, string, string | null][];
  takes_any: boolean;
  mode: BatchMode;
  cluster: string;
  is_cluster_gone: boolean;
  pool: number | null;
  ranks: number;
  max_trials: number | null;
  max_time: string | null;
  strategy: string;
  seed: string;
  options: [string, string, boolean][];
  kept: [string, string][];
  choices: Record<string, string[]>;
  remark: string;
};

export type Programs = {
  folder: string;
  files: string[];
  is_cut: boolean;
  examples: [string, string][];
  pythons: [string, string][];
};

export type Program = {
  file: string;
  functions: string[];
  function: string;
  python: string;
  form: RunForm;
};

export type SourceDifference = { run: string; name: string; lines: string[] };

export type Difference = { params: string[][]; sources: SourceDifference[] };

/** The rows of several runs, the best first. Each is the place of its run, and its number. */
export type Order = { trials: [number, number][]; settings: [number, number][] };

export type FileChunk = { data: string; size: number };

export type Csv = { text: string };

export type Loadable = 'model' | 'history' | 'output';

export type Code = { code: string };

export type PackedReport = { format: number; adler32: number; data: string };

export type Bundle = Record<string, string | PackedReport>;

export type ReportCell = { code: string; bundle: Bundle };

export type ReportPage = { page: string };

export type SavedCell = { bundle: Record<string, string> };

export type SavedNote = { saved: boolean; text: string };

export type Log = { log: string; status: Status };

export type Message = { message: string };

export type Continued = { message: string; data_changed: boolean };

export type Submitted = { message: string; id: string };

export type Started = { message: string; id: string; is_repeat: boolean };

/** What a filled form would submit. */
export type Plan = {
  trials: string;
  jobs: string;
  warnings: string[];
  line: string;
  about_line: string;
};

export type Done = Record<string, never>;

export type Holding = {
  key: string;
  project: string;
  run: string;
  status: Status | 'unreadable' | 'moved';
  has_jobs: boolean;
  problem: string;
  summary: string;
};

export type Jobs = { jobs: Holding[] };

export type Cleanup = { cleaned: boolean; losses: string[]; total: string };

export type Board = {
  name: string;
  output_path: string;
  status: 'creating' | 'running' | 'stopped';
  problem: string;
  has_files: boolean;
  url: string;
};

export type Cluster = {
  name: string;
  place: string;
  settings: Record<string, string | string[]>;
  problem: string;
  file: string;
  own: Record<string, string | string[]>;
  removable: boolean;
};

export type Clusters = { file: string; schedulers: string[]; clusters: Cluster[] };

export type Stage = { name: string; problem: string | null; advice: string };

export type Check = { stages: Stage[]; note: string; running: boolean; given_up: boolean };

export type RunHeading = {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  size: number;
  time_limit: TimeLimit | null;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
};

/** What a widget is sent unasked, while its cell waits for the run. */
export type Update = { run: RunTable; curves: Curves; bands: Curves | null };

export type ReportTable = {
  id: string;
  uid: string;
  experiment: string;
  created: number;
  status: Status;
  size: number;
  time_limit: TimeLimit | null;
  counts: Partial<Record<Status, number>>;
  refreshed_at: number | null;
  plan: string;
  note: string;
  cluster: string;
  reason: string;
  problems: string[];
  remarks: string[];
  cleaned: boolean;
  objective: string | null;
  statistic: 'last' | 'min' | 'max';
  objective_label: string | null;
  best: number | null;
  best_score: Value;
  drawn: number[];
  columns: TableColumn[];
  metrics: string[];
  trials: TrialRow[];
  seeds: SeedGroups | null;
  search: Search | null;
  objectives?: Ranking[];
  lead?: string;
  verdict?: Verdict | null;
  budget?: Spent[];
  failures?: number;
  front?: Front | null;
  time_left_s?: number | null;
  sharing?: string;
  pool?: number;
  tracked?: boolean;
  failed_by_code?: number;
  drawable: number[];
};

/** One run's share of a report. */
export type ReportPart = {
  table: ReportTable;
  curves: Curve[];
  bands: Curve[] | null;
  best_mean: [string, Value][] | null;
  best: [string, Value][] | null;
  trials: Record<string, string[]>;
  notes: string[];
  figures: Figure[];
  details: RunDetails;
  left_out: string[];
  unbeaten?: string[][];
};

export type Report = { title: string; runs: ReportPart[]; difference: Difference; order?: Order };
