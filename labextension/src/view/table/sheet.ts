/** The trials of one run or of several, as one table. */
import { formatDuration, formatParam, formatValue, toNumber } from '../format';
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
  swept?: boolean;
  valueOf: (row: Row) => Value | undefined;
}

/** The same run with a row for each group of seeds, if it has any. */
export function grouped(run: RunTable): ShownRun {
  return run.seeds ? { ...run, ...run.seeds, trials: run.seeds.groups, grouped: true } : run;
}

export function rowsOf(runs: ShownRun[]): Row[] {
  return runs.flatMap((run) =>
    run.trials.map((trial) => ({ id: `${run.id}:${trial.number}`, run, trial })),
  );
}

/** The trials with a result come first, and among them the best. Then those that have begun. */
export function bestFirst(rows: Row[], runs: ShownRun[]): Row[] {
  const statistic = runs.some((run) => run.statistic !== 'last') ? 'best' : 'last';
  const objective = columnsOf(runs, statistic).find(({ isObjective }) => isObjective);
  if (!objective) return rows;
  const keyed = rows.map((row) => {
    const { status, counted, number } = row.trial;
    const loss = toNumber(objective.valueOf(row)) * (objective.lower ? 1 : -1);
    const hasResult = !!counted || status === 'complete' || status === 'stopped';
    const isBest = runs.length === 1 && number === row.run.best;
    return { row, loss, tier: isBest ? 0 : Number.isNaN(loss) ? 3 : hasResult ? 1 : 2 };
  });
  return keyed.sort((a, b) => a.tier - b.tier || a.loss - b.loss || 0).map(({ row }) => row);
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
  const seconds = new Set<string>(); // the second of two objectives
  for (const run of runs)
    run.columns.forEach(({ name, kind, key, lower, swept }, index) => {
      const id = `${kind} ${key}`;
      if (run.grouped && id === SEED_COLUMN) return;
      const readers = own.get(id)?.readers ?? new Map();
      readers.set(run, readerOf(run, index, statistic));
      const isObjective = own.get(id)?.isObjective || (kind === 'metric' && key === run.objective);
      if (kind === 'metric' && key === run.objectives?.[1]?.metric) seconds.add(id);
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
  const place = ({ id, kind, isObjective }: Column) =>
    isObjective ? -2 : seconds.has(id) ? -1 : ['param', 'metric', 'info', 'version'].indexOf(kind);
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

export const colorOf = (slot: number) => COLORS[slot % COLORS.length] as string;

/** Gives each plotted row the first colour that is free. A row keeps its own while it is plotted. */
export function slotsOf(drawn: Row[], before: Map<string, number>): Map<string, number> {
  const room = Math.max(COLORS.length, drawn.length);
  const slots = new Map<string, number>();
  for (const { id } of drawn) {
    const slot = before.get(id) ?? room;
    if (slot < room) slots.set(id, slot);
  }
  const taken = new Set(slots.values());
  let free = 0;
  for (const { id } of drawn.filter((row) => !slots.has(row.id))) {
    while (taken.has(free)) free++;
    slots.set(id, free++);
  }
  return slots;
}
