/** The trials of one run or of several, as one table. */
import { formatDuration, formatParam, formatValue } from '../format';
import { COLORS, type Kind, type RunTable, type TrialRow, type Value } from '../protocol';

export type Statistic = 'last' | 'best' | 'min' | 'max';

export const SEED_COLUMN = 'param seed';

/** A run as the table shows it. */
export interface ShownRun extends RunTable {
  /** In a report, the only trials whose curves are there. */
  drawable?: number[];
  /** Whether its rows are its groups of seeds. */
  grouped?: boolean;
}

export interface Row {
  /** Such as `digits/3:7`. */
  id: string;
  run: ShownRun;
  trial: TrialRow;
}

export interface Column {
  id: string;
  name: string;
  kind: Kind | 'trial' | 'run' | 'status' | 'time' | 'note';
  isObjective?: boolean;
  lower?: boolean;
  /** Where the table shows best values: which end of each curve that is, and why. */
  taken?: { end: 'lowest' | 'highest'; why: string };
  swept?: boolean;
  valueOf: (row: Row) => Value | undefined;
}

/** The same run with a row for each group of seeds, if it has any. */
export function grouped(run: RunTable): ShownRun {
  if (!run.seeds) return run;
  const marked = new Map(
    run.trials.filter(({ note, pruned }) => note || pruned).map((trial) => [trial.number, trial]),
  );
  const withMarks = (group: TrialRow): TrialRow => {
    const own = (group.members ?? []).flatMap((number) => marked.get(number) ?? []);
    const notes = own.flatMap(({ number, note }) => (note ? `Trial ${number}: ${note}` : []));
    return { ...group, note: notes.join('\n'), pruned: own.some(({ pruned }) => pruned) };
  };
  return { ...run, ...run.seeds, trials: run.seeds.groups.map(withMarks), grouped: true };
}

export function rowsOf(runs: ShownRun[]): Row[] {
  return runs.flatMap((run) =>
    run.trials.map((trial) => ({ id: `${run.id}:${trial.number}`, run, trial })),
  );
}

/** The statistic under which the table shows the values that rank the trials. */
export const rankingStatistic = (runs: ShownRun[]): Statistic =>
  runs.some((run) => run.statistic !== 'last') ? 'best' : 'last';

const WHY = {
  objective: 'as the objective says',
  name: 'going by its name',
  curves: 'as most of its curves head that way',
  nothing: 'as nothing says which way is better',
};

function takesLowest(run: RunTable, key: string, lower: boolean, statistic: Statistic): boolean {
  if (statistic !== 'best') return statistic === 'min';
  const objectives = run.objectives ?? [{ metric: run.objective, statistic: run.statistic }];
  const own = objectives.find(({ metric }) => metric === key)?.statistic ?? 'last';
  return own === 'last' ? lower : own === 'min';
}

function readerOf(run: RunTable, index: number, statistic: Statistic, isLowest: boolean) {
  const { kind, key } = run.columns[index] as RunTable['columns'][number];
  const curve = kind === 'metric' && statistic !== 'last' ? run.metrics.indexOf(key) : -1;
  const end = isLowest ? 0 : 1;
  return (trial: TrialRow) =>
    trial.lacks?.includes(index)
      ? undefined
      : ((curve < 0 ? null : trial.extremes[curve]?.[end]) ?? trial.values[index]);
}

export function columnsOf(runs: ShownRun[], statistic: Statistic): Column[] {
  const own = new Map<
    string,
    Column & { readers: Map<RunTable, (trial: TrialRow) => Value | undefined> }
  >();
  const directions = new Map<string, RunTable['columns'][number]>(); // one for all runs
  for (const column of runs.flatMap((run) => run.columns).filter(({ kind }) => kind === 'metric'))
    if (!directions.has(column.key) || column.basis === 'objective')
      directions.set(column.key, column);
  const seconds = new Set<string>(); // the second of two objectives
  for (const run of runs)
    run.columns.forEach((column, index) => {
      const { name, kind, key, swept } = column;
      const { lower, basis = 'name' } = directions.get(key) ?? column;
      const isLowest = takesLowest(run, key, lower, statistic);
      const id = `${kind} ${key}`;
      if (run.grouped && id === SEED_COLUMN) return;
      const readers = own.get(id)?.readers ?? new Map();
      readers.set(run, readerOf(run, index, statistic, isLowest));
      const isObjective = own.get(id)?.isObjective || (kind === 'metric' && key === run.objective);
      if (kind === 'metric' && key === run.objectives?.[1]?.metric) seconds.add(id);
      own.set(id, {
        id,
        name,
        kind,
        lower,
        ...(statistic === 'best' &&
          kind === 'metric' &&
          run.metrics.includes(key) && {
            taken: { end: isLowest ? 'lowest' : 'highest', why: WHY[basis] },
          }),
        isObjective,
        swept: swept || own.get(id)?.swept,
        readers,
        valueOf: (row) => readers.get(row.run)?.(row.trial),
      });
    });
  // In a narrow sidebar the objective has to be in sight without scrolling.
  const place = ({ id, kind, isObjective }: Column) =>
    isObjective
      ? -2
      : seconds.has(id)
        ? -1
        : ['param', 'metric', 'info', 'version', 'parent'].indexOf(kind);
  const fixed = (kind: Column['kind'], valueOf: Column['valueOf']): Column => ({
    id: kind,
    name: kind,
    kind,
    valueOf,
  });
  const hasNotes = runs.some((run) => run.trials.some((trial) => trial.note));
  return [
    {
      ...fixed('trial', (row) => row.trial.number),
      ...(runs.some((run) => run.grouped) && { name: 'trials' }),
    },
    ...(runs.length > 1 ? [fixed('run', (row) => row.run.id)] : []),
    fixed('status', (row) => row.trial.status),
    ...[...own.values()].sort((a, b) => place(a) - place(b)),
    fixed('time', (row) => row.trial.elapsed_s),
    ...(hasNotes ? [fixed('note', (row) => row.trial.note)] : []),
  ];
}

export function textOf({ kind, valueOf }: Column, row: Row): string {
  const value = valueOf(row);
  if (kind === 'time') return formatDuration(row.trial.elapsed_s);
  return kind === 'param' ? formatParam(value) : formatValue(value);
}

/** The parameters that have one value in all these rows. With one row, nothing is folded away. */
export function constantsOf(columns: Column[], rows: Row[]): Column[] {
  const [first] = rows;
  if (!first || rows.length === 1) return [];
  return columns.filter(({ kind, swept, valueOf }) => {
    const value = JSON.stringify(valueOf(first));
    return (
      kind === 'param' &&
      !swept &&
      rows.every((row) => valueOf(row) === valueOf(first) || JSON.stringify(valueOf(row)) === value)
    );
  });
}

/** A trial's number, or a group's numbers in short: `3–5`, or `0, 6…`. */
export function numbersOf({ number, members = [number], size = 1 }: TrialRow): string {
  if (members.length === size && size > 1 && members.at(-1) === number + size - 1)
    return `${number}–${members.at(-1)}`;
  return members.slice(0, 2).join(', ') + (size > Math.min(2, members.length) ? '…' : '');
}

/** Names a trial, and then each of its swept parameters. */
export function labelOf(row: Row, swept: Column[], withRun: boolean): string[] {
  const settings = swept.filter((column) => column.valueOf(row) !== undefined);
  return [
    `${withRun ? `${row.run.id}:` : row.trial.members ? 'trials ' : 'trial '}${numbersOf(row.trial)}`,
    ...settings.map((column) => `${column.name}=${textOf(column, row)}`),
  ];
}

export const colorOf = (number: number) => COLORS[number % COLORS.length] as string;

/** It goes by the trial's number, as in Python's plots. Compared runs are numbered on, each after the last. */
export function colorOfRow({ run, trial }: Row, runs: RunTable[]): string {
  const earlier = runs.slice(
    0,
    runs.findIndex(({ id }) => id === run.id),
  );
  return colorOf(earlier.reduce((sum, { size }) => sum + size, trial.number));
}
