/** The results table, with the controls that shape it. */
import { useMemo, useState } from 'preact/hooks';
import { Inner } from '../layout';
import { MAX_PLOTTED_TRIALS } from '../protocol';
import { hintFor } from './filterAndSort';
import { type Row, type Statistic, textOf } from './sheet';
import { Table } from './Table';
import type { Sheet } from './useSheet';

const STATISTICS: Statistic[] = ['last', 'best', 'min', 'max'];

interface Props {
  label: string;
  sheet: Sheet;
  hasCurves: boolean;
  isNarrow: boolean;
  selected: string | null;
  onSelect: (row: Row) => void;
}

export function Results({ label, sheet, hasCurves, isNarrow, selected, onSelect }: Props) {
  const { all, rows, columns, constants, filters, folds, lit } = sheet;
  const [filtering, setFiltering] = useState(false);
  const [choosing, setChoosing] = useState(false);
  const isFiltered = columns.some(({ id }) => filters[id]);
  const objective = columns.find(({ isObjective }) => isObjective);
  const constant = useMemo(
    () => constants.map((c) => `${c.name}=${textOf(c, all[0] as Row)}`).join(', '),
    [constants],
  );
  // A narrow table is full with a group's numbers and its mean, and those say nothing of what it is.
  const named = isNarrow && sheet.runs.some((run) => run.grouped) ? sheet.swept : [];

  return (
    <div class="expman-results">
      <div class="expman-buttons expman-tools">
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
            title="Show trials that differ only in their seed as one row, with mean ± standard deviation"
            onClick={() => sheet.group(!sheet.groups)}
          >
            Group seeds
          </button>
        )}
        {sheet.sort && objective && <button onClick={() => sheet.setSort(null)}>Best first</button>}
        {hasCurves && (
          <select
            aria-label="Value of each metric"
            title="Which value of each metric the table shows"
            value={sheet.statistic}
            onChange={(event) => sheet.setStatistic(event.currentTarget.value as Statistic)}
          >
            {STATISTICS.map((statistic) => (
              <option key={statistic} value={statistic}>
                {statistic} value
              </option>
            ))}
          </select>
        )}
      </div>
      {choosing && (
        <Inner onClose={() => setChoosing(false)}>
          <Choices sheet={sheet} />
        </Inner>
      )}
      <Table
        {...{ label, rows, selected, onSelect, lit }}
        columns={sheet.shown}
        named={named}
        emptiness={all.length ? 'No trial matches the filters.' : 'No trial yet.'}
        sort={sheet.arrow ?? undefined}
        filters={filtering || isFiltered ? filters : null}
        colors={hasCurves ? sheet.colors : null}
        onSort={sheet.setSort}
        onFilter={(id, text) => (setFiltering(true), sheet.filter(id, text))}
        onPlot={sheet.plot}
      />
      <ActiveFilters sheet={sheet} />
      {sheet.runs.length > 1 && objective && !sheet.arrow && (
        <p class="expman-quiet expman-small">
          Best first. Settings are compared on the seeds that they share, and pruned or timed-out
          trials rank behind finished ones.
        </p>
      )}
      {sheet.isFull && (
        <p class="expman-small expman-warned" role="status">
          You can plot at most {MAX_PLOTTED_TRIALS} trials at once.
        </p>
      )}
      {folds && constant && (
        <p class="expman-quiet expman-small expman-name" title={constant}>
          In every trial: {constant}
        </p>
      )}
    </div>
  );
}

function Choices({ sheet }: { sheet: Sheet }) {
  const { columns, constants, hidden, folds } = sheet;
  const toggle = (id: string) =>
    sheet.setHidden(hidden.includes(id) ? hidden.filter((other) => other !== id) : [...hidden, id]);
  return (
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
          <em>hide constant parameters</em>
        </label>
      )}
    </fieldset>
  );
}

/** Every filter, since its own column can be hidden or out of sight. */
export function ActiveFilters({ sheet }: { sheet: Sheet }) {
  const { all, rows, filters } = sheet;
  const filtered = sheet.columns.filter(({ id }) => filters[id]);
  if (!filtered.length) return null;
  return (
    <div class="expman-buttons expman-small expman-chips" role="group" aria-label="Active filters">
      <span class="expman-quiet" role="status">
        {rows.length.toLocaleString()} of {all.length.toLocaleString()}
      </span>
      {filtered.map(({ id, name }) => (
        <button
          key={id}
          title="Remove this filter"
          aria-label={`Remove the filter on ${name}`}
          onClick={() => sheet.filter(id, undefined)}
        >
          <span class="expman-name">{name}</span>: {[filters[id]].flat().join(', ')} ×
        </button>
      ))}
      <span class="expman-warned">
        {!rows.length && filtered.map(({ id }) => hintFor(filters[id] ?? '')).find(Boolean)}
      </span>
    </div>
  );
}
