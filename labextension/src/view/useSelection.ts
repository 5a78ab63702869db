/** The trial whose details are open, and the group of seeds that stands for it in the table. */
import { useMemo, useState } from 'preact/hooks';
import type { RunTable } from './protocol';
import { type Row, rowsOf } from './sheet';
import type { Sheet } from './useSheet';

const MAX_LISTED_SEEDS = 100;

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
