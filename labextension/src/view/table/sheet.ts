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
  color: string;
}

export interface Column {
  id: string;
  name: string;
  kind: Kind | 'trial' | 'run' | 'status' | 'time' | 'note';
  isObjective?: boolean;
  lower?: boolean;
  swept?: boolean;
  valueOf: (row: Row) => Value | undefined;
}

/** The same run with a row for each group of seeds, if it has any. */
export function grouped(run: RunTable): ShownRun {
  return run.seeds ? { ...run, ...run.seeds, trials: run.seeds.groups, grouped: true } : run;
}

export function rowsOf(runs: ShownRun[]): Row[] {
  let firstColor = 0;
  return runs.flatMap((run) => {
    const first = firstColor;
    firstColor += colorsTaken(run.grouped ? run.trials.length : run.size);
    return run.trials.map((trial, index) => ({
      id: `${run.id}:${trial.number}`,
      run,
      trial,
      color:
        run.drawable?.includes(trial.number) === false
          ? 'gray'
          : colorOf(first + (run.drawable?.indexOf(trial.number) ?? index)),
    }));
  });
}

function readerOf(run: RunTable, index: number, statistic: Statistic) {
  const { kind, key, lower } = run.columns[index] as RunTable['columns'][number];
  const curve = kind === 'metric' && statistic !== 'last' ? run.metrics.indexOf(key) : -1;
  const ranks = statistic === 'best' && key === run.objective && run.statistic !== 'last';
  const end =
    (ranks ? run.statistic : statistic) === 'min' || (!ranks && statistic === 'best' && lower)
      ? 0
      : 1;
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
  for (const run of runs)
    run.columns.forEach(({ name, kind, key, lower, swept }, index) => {
      const id = `${kind} ${key}`;
      if (run.grouped && id === SEED_COLUMN) return;
      const readers = own.get(id)?.readers ?? new Map();
      readers.set(run, readerOf(run, index, statistic));
      const isObjective = own.get(id)?.isObjective || (kind === 'metric' && key === run.objective);
      own.set(id, {
        id,
        name,
        kind,
        lower,
        isObjective,
        swept: swept || own.get(id)?.swept,
        readers,
        valueOf: (row) => readers.get(row.run)?.(row.trial),
      });
    });
  // In a narrow sidebar the objective has to be in sight without scrolling.
  const place = ({ kind, isObjective }: Column) =>
    isObjective ? -1 : ['param', 'metric', 'info', 'version'].indexOf(kind);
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

/** Each round starts one further on, or a grid's every tenth trial would look the same. */
export function colorOf(index: number): string {
  return COLORS[(index + Math.floor(index / COLORS.length)) % COLORS.length] as string;
}

/** In a comparison, each run's colours start this far after those of the run before. */
export const colorsTaken = (size: number) => Math.min(size, 10);
