/** What the user has made of the table: its order, filters and columns, and the trials that are plotted or open. */
import { useMemo, useState } from 'preact/hooks';
import { MAX_PLOTTED_TRIALS, type Order, type RunTable } from '../protocol';
import { usePreferences } from '../services';
import { useKept } from '../storage';
import { bestFirst, filterRows, type Filters, followsColumn, sortRows } from './filterAndSort';
import { Lit } from './lit';
import {
  colorOfRow,
  columnsOf,
  constantsOf,
  grouped,
  type Row,
  rankingStatistic,
  rowsOf,
  SEED_COLUMN,
  type ShownRun,
  type Statistic,
} from './sheet';
import type { Sort } from './Table';

const PLOTTED_AT_FIRST = 20;

export type Sheet = ReturnType<typeof useSheet>;

export function useSheet(given: RunTable[], order?: Order) {
  const [groups, setGroups] = useKept('groups', true);
  const runs = useMemo<ShownRun[]>(() => (groups ? given.map(grouped) : given), [given, groups]);
  const [chosenStatistic, setStatistic] = useKept<Statistic | null>('statistic', null);
  const statistic = chosenStatistic ?? rankingStatistic(runs);
  // Until the user sorts, the best comes first.
  const [sort, setSort] = useKept<Sort | null>('sort', null);
  const [filters, setFilters] = useKept<Filters>('filters', {});
  const [hidden, setHidden] = useKept<string[]>('hidden', []);
  const [folds, setFolds] = useKept('folds', usePreferences().foldConstants);
  // Until the user selects something, the plotted trials follow the runs and the filters.
  const [selected, setSelected] = useKept<string[] | null>('plotted', null);
  const [isFull, setFull] = useState(false);
  const [lit] = useState(() => new Lit());

  const all = useMemo(() => rowsOf(runs), [runs]);
  const ranked = useMemo(() => bestFirst(all, runs, order), [all, order]);
  const columns = useMemo(() => columnsOf(runs, statistic), [runs, statistic]);
  const constants = useMemo(() => constantsOf(columns, all), [columns]);
  const swept = useMemo(
    () => columns.filter((c) => c.kind === 'param' && !constants.includes(c)),
    [constants],
  );
  // The arrow shows only an order that the rows really have.
  const [sorted, arrow] = useMemo((): [Row[], Sort | null] => {
    const objective = columns.find(({ isObjective }) => isObjective);
    const merit = objective ? { id: objective.id, descending: !objective.lower } : null;
    // An older report on several runs has no order, so it opens sorted by the objective's column.
    const isRanked = statistic === rankingStatistic(runs) && (order ?? runs.length === 1);
    const chosen = sort ?? (isRanked ? null : merit);
    const column = columns.find(({ id }) => id === chosen?.id);
    if (column && chosen)
      return [sortRows(sort ? all : ranked, column.valueOf, chosen.descending), chosen];
    return [ranked, objective && followsColumn(ranked, objective) ? merit : null];
  }, [columns, sort]);
  const passing = useMemo(() => filterRows(ranked, columns, filters), [columns, filters]);
  const rows = useMemo(() => {
    if (passing === ranked || sorted === ranked) return passing === ranked ? sorted : passing;
    const passes = new Set(passing);
    return sorted.filter((row) => passes.has(row));
  }, [sorted, passing]);

  const drawn = useMemo(() => {
    const ids = new Set(selected);
    if (selected) return passing.filter((row) => ids.has(row.id));
    const worthy = (row: Row) => row.run.drawn.includes(row.trial.number);
    if (passing.length === all.length) return passing.filter(worthy).slice(0, MAX_PLOTTED_TRIALS);
    return [...passing.filter(worthy), ...passing.filter((row) => !worthy(row))].slice(
      0,
      PLOTTED_AT_FIRST,
    );
  }, [passing, selected]);
  const colors = useMemo(
    () => new Map(drawn.map((row) => [row.id, colorOfRow(row, runs)])),
    [drawn],
  );

  function plot(changed: Row[], on: boolean) {
    const next = new Set(selected ?? drawn.map((row) => row.id));
    for (const { id } of changed.filter(
      ({ run, trial }) => run.drawable?.includes(trial.number) !== false,
    ))
      if (on) next.add(id);
      else next.delete(id);
    setFull(next.size > MAX_PLOTTED_TRIALS);
    setSelected([...next].slice(0, MAX_PLOTTED_TRIALS));
  }

  function group(on: boolean) {
    setGroups(on);
    setSelected(null);
    setFilters({ ...filters, [SEED_COLUMN]: undefined });
  }

  return {
    ...{ runs, groups, group, lit },
    ...{ all, rows, columns, constants, swept, drawn, plot, isFull, colors },
    ...{ statistic, setStatistic, sort, arrow, setSort, filters, setFilters },
    ...{ hidden, setHidden, folds, setFolds },
    shown: columns.filter(
      (column) => !hidden.includes(column.id) && !(folds && constants.includes(column)),
    ),
    filter: (id: string, filter: Filters[string]) => setFilters({ ...filters, [id]: filter }),
  };
}

const MAX_LISTED_SEEDS = 100;

/** The trial whose details are open, and the group of seeds that stands for it in the table. */
export function useSelection(runs: RunTable[], { all }: Sheet) {
  const [selected, select] = useKept<string | null>('open', null);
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
    firstOf: (chosen: Row) => membersOf(chosen)[0]?.id ?? null,
  };
}
