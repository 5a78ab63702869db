/** The pictures and texts of the trials that are selected in the table. */
import { useMemo, useState } from 'preact/hooks';
import type { RunTable, Source } from '../protocol';
import { ActiveFilters } from '../table/Results';
import { labelOf, type Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { Pictures, type Shown } from './Pictures';

const TRIALS_AT_FIRST = 8;
const LIST_EVERY_S = 5;

export const hasPictures = (runs: RunTable[]) =>
  runs.some((run) => run.trials.some((trial) => trial.has_figures));

interface Props {
  source: Source;
  sheet: Sheet;
  /** Every trial by its id, also while the table shows groups of seeds. */
  trials: Map<string, Row>;
  /** The table is not in sight. */
  alone: boolean;
  onSelect: (id: string) => void;
}

export function PicturesPane({ source, sheet, trials, alone, onSelect }: Props) {
  const { drawn, rows, runs, swept, colors } = sheet;
  const [limit, setLimit] = useState(TRIALS_AT_FIRST);
  // With no curves, nothing is selected at first.
  const chosen = drawn.length || runs.some((run) => run.metrics.length) ? drawn : rows;
  const pairs = useMemo(() => {
    const isChosen = new Set(chosen);
    return rows.flatMap((row): [Row, Row][] => {
      const numbers = isChosen.has(row) ? (row.trial.members ?? [row.trial.number]) : [];
      const first = numbers
        .map((number) => trials.get(`${row.run.id}:${number}`))
        .find((member) => member?.trial.has_figures);
      return first ? [[row, first]] : [];
    });
  }, [rows, chosen, trials]);
  const shown = pairs.slice(0, limit).map(([row, { id, run, trial }]): Shown => ({
    run: run.id,
    trial: trial.number,
    label: [runs.length > 1 ? id : `trial ${trial.number}`, ...labelOf(row, swept, false).slice(1)],
    color: colors.get(row.id),
    onSelect: () => onSelect(id),
  }));
  // A waiting cell sends a new table twice a second, and the list need not follow each.
  const inputs = source.subscribe
    ? [runs[0]?.status, Math.floor((runs[0]?.refreshed_at ?? 0) / LIST_EVERY_S)]
    : [runs];
  return (
    <div class="expman-stack">
      {alone && <ActiveFilters sheet={sheet} />}
      <Pictures {...{ source, inputs }} trials={shown} />
      {!pairs.length && (
        <p class="expman-quiet">
          {chosen.length > 0 && 'The selected trials have no pictures or texts. '}
          Select a trial’s checkbox in the table to show it here.
        </p>
      )}
      {pairs.length > limit && (
        <button onClick={() => setLimit(limit + TRIALS_AT_FIRST)}>
          Show more trials ({pairs.length - limit} more)
        </button>
      )}
      {pairs.some(([row]) => row.run.grouped) && (
        <small>
          Each group of seeds is shown by its first trial. Ungroup them to see the others.
        </small>
      )}
    </div>
  );
}
