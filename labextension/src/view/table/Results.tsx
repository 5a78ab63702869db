/** The results table, with the controls that shape it. */
import { useMemo, useState } from 'preact/hooks';
import { type Row, type Statistic, textOf } from './sheet';
import { Table } from './Table';
import type { Sheet } from './useSheet';

const STATISTICS: Statistic[] = ['last', 'best', 'min', 'max'];

interface Props {
  label: string;
  sheet: Sheet;
  hasCurves: boolean;
  selected: string | null;
  onSelect: (row: Row) => void;
}

export function Results({ label, sheet, hasCurves, selected, onSelect }: Props) {
  const { all, rows, columns, constants, filters, hidden, folds } = sheet;
  const [filtering, setFiltering] = useState(false);
  const [choosing, setChoosing] = useState(false);
  const isFiltered = Object.values(filters).some(Boolean);
  const drawn = useMemo(() => new Set(sheet.drawn.map((row) => row.id)), [sheet.drawn]);
  const toggle = (id: string) =>
    sheet.setHidden(
      new Set(hidden.has(id) ? [...hidden].filter((other) => other !== id) : [...hidden, id]),
    );

  return (
    <div class="expman-stack">
      <div class="expman-buttons">
        <button
          aria-pressed={filtering || isFiltered}
          onClick={() => (sheet.setFilters({}), setFiltering(!filtering && !isFiltered))}
        >
          {isFiltered ? 'Clear filters' : 'Filter'}
        </button>
        <button aria-pressed={choosing} onClick={() => setChoosing(!choosing)}>
          Columns
        </button>
        {sheet.runs.some((run) => run.seeds) && (
          <button
            aria-pressed={sheet.groups}
            title="Take the trials that differ only in their seed together, as mean ± deviation"
            onClick={() => sheet.group(!sheet.groups)}
          >
            Group seeds
          </button>
        )}
        {hasCurves && (
          <select
            aria-label="Value of each metric"
            title="Which value of each metric the table shows"
            value={sheet.statistic}
            onChange={(event) => sheet.setStatistic(event.currentTarget.value as Statistic)}
          >
            {STATISTICS.map((statistic) => (
              <option key={statistic}>{statistic}</option>
            ))}
          </select>
        )}
        {isFiltered && (
          <span class="expman-quiet" role="status">
            {rows.length.toLocaleString()} of {all.length.toLocaleString()}
          </span>
        )}
      </div>
      {choosing && (
        <fieldset class="expman-choices" aria-label="Columns">
          {columns.slice(1).map((column) => (
            <label key={column.id}>
              <input
                type="checkbox"
                checked={sheet.shown.includes(column)}
                disabled={folds && constants.includes(column)}
                onChange={() => toggle(column.id)}
              />
              {column.name}
            </label>
          ))}
          {constants.length > 0 && (
            <label>
              <input type="checkbox" checked={folds} onChange={() => sheet.setFolds(!folds)} />
              <em>fold away constants</em>
            </label>
          )}
        </fieldset>
      )}
      <Table
        {...{ label, rows, selected, onSelect }}
        columns={sheet.shown}
        emptiness={all.length ? 'No trial passes the filters.' : 'No trial yet.'}
        sort={sheet.sort}
        filters={filtering || isFiltered ? filters : null}
        drawn={hasCurves ? drawn : null}
        onSort={sheet.setSort}
        onFilter={(id, text) => (setFiltering(true), sheet.filter(id, text))}
        onDraw={sheet.draw}
      />
      {folds && constants.length > 0 && (
        <p class="expman-quiet">
          In every trial:{' '}
          {constants.map((column) => `${column.name}=${textOf(column, all[0] as Row)}`).join(', ')}
        </p>
      )}
    </div>
  );
}
