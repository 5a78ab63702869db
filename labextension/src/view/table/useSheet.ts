/** What the user has made of the table: its order, filters and columns, and the trials that are plotted or open. */
import { useMemo, useState } from 'preact/hooks';
import { MAX_DRAWN_TRIALS, type RunTable } from '../protocol';
import { usePreferences } from '../services';
import { filterRows, type Filters, sortRows } from './filterAndSort';
import {
  columnsOf,
  constantsOf,
  grouped,
  type Row,
  rowsOf,
  SEED_COLUMN,
  type ShownRun,
  type Statistic,
} from './sheet';
import type { Sort } from './Table';

const DRAWN_AT_FIRST = 20;

export type Sheet = ReturnType<typeof useSheet>;

export function useSheet(given: RunTable[]) {
  const [groups, setGroups] = useState(true);
  const runs = useMemo<ShownRun[]>(() => (groups ? given.map(grouped) : given), [given, groups]);
  const [statistic, setStatistic] = useState<Statistic>(
    runs.some((run) => run.statistic !== 'last') ? 'best' : 'last',
  );
  const [sort, setSort] = useState<Sort>({ id: '', descending: false });
  const [filters, setFilters] = useState<Filters>({});
  const [hidden, setHidden] = useState(new Set<string>());
  const [folds, setFolds] = useState(usePreferences().foldConstants);
  // Until the user ticks something, the drawn trials follow the runs and the filters.
  const [ticked, setTicked] = useState<Set<string> | null>(null);

  const all = useMemo(() => rowsOf(runs), [runs]);
  const columns = useMemo(() => columnsOf(runs, statistic), [runs, statistic]);
  const constants = useMemo(() => constantsOf(columns, all), [columns]);
  const swept = useMemo(
    () => columns.filter((c) => c.kind === 'param' && !constants.includes(c)),
    [constants],
  );
  const sorted = useMemo(() => {
    const column = columns.find(({ id }) => id === sort.id);
    return column ? sortRows(all, column.valueOf, sort.descending) : all;
  }, [columns, sort]);
  const passing = useMemo(() => filterRows(all, columns, filters), [columns, filters]);
  const rows = useMemo(() => {
    if (passing === all || sorted === all) return passing === all ? sorted : passing;
    const passes = new Set(passing);
    return sorted.filter((row) => passes.has(row));
  }, [sorted, passing]);

  const drawn = useMemo(() => {
    if (ticked) return passing.filter((row) => ticked.has(row.id));
    const worthy = (row: Row) => row.run.drawn.includes(row.trial.number);
    if (passing.length === all.length) return all.filter(worthy).slice(0, MAX_DRAWN_TRIALS);
    return [...passing.filter(worthy), ...passing.filter((row) => !worthy(row))].slice(
      0,
      DRAWN_AT_FIRST,
    );
  }, [passing, ticked]);

  function draw(changed: Row[], on: boolean) {
    const next = new Set(ticked ?? drawn.map((row) => row.id));
    for (const { id } of changed.filter(
      ({ run, trial }) => run.drawable?.includes(trial.number) !== false,
    ))
      if (!on) next.delete(id);
      else if (next.size < MAX_DRAWN_TRIALS) next.add(id);
    setTicked(next);
  }

  function group(on: boolean) {
    setGroups(on);
    setTicked(null);
    setFilters((before) => ({ ...before, [SEED_COLUMN]: undefined }));
  }

  return {
    ...{ runs, groups, group },
    ...{ all, rows, columns, constants, swept, drawn, draw },
    ...{
      statistic,
      setStatistic,
      sort,
      setSort,
      filters,
      setFilters,
      hidden,
      setHidden,
      folds,
      setFolds,
    },
    shown: columns.filter(
      (column) => !hidden.has(column.id) && !(folds && constants.includes(column)),
    ),
    filter: (id: string, filter: Filters[string]) =>
      setFilters((before) => ({ ...before, [id]: filter })),
  };
}

const MAX_LISTED_SEEDS = 100;

/** The trial whose details are open, and the group of seeds that stands for it in the table. */
export function useSelection(runs: RunTable[], { all }: Sheet) {
  const [selected, select] = useState<string | null>(null);
  const trials = useMemo(() => new Map(rowsOf(runs).map((row) => [row.id, row])), [runs]);
  const row = selected === null ? undefined : trials.get(selected);
  const group = useMemo(
    () =>
      row &&
      all.find(
        ({ run, trial }) => run.id === row.run.id && trial.members?.includes(row.trial.number),
      ),
    [all, row],
  );
  // A report can lack some of a group's trials.
  const membersOf = ({ run, trial }: Row) =>
    (trial.members ?? [trial.number])
      .flatMap((number) => trials.get(`${run.id}:${number}`) ?? [])
      .slice(0, MAX_LISTED_SEEDS);
  return {
    ...{ trials, row, group, select },
    members: group ? membersOf(group) : [],
    open: (chosen: Row) => select(membersOf(chosen)[0]?.id ?? null),
  };
}
