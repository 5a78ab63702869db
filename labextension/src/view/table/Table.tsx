/** The results table. Only the rows in sight are in the page. */
import { useRef, useState } from 'preact/hooks';
import { formatMean, isMean } from '../format';
import { isLive } from '../protocol';
import { StatusLabel } from '../Status';
import type { Filters } from './filterAndSort';
import { type Column, numbersOf, type Row, textOf } from './sheet';

const ROW_HEIGHT = 26;
const VISIBLE_ROWS = 11;
const SPARE_ROWS = 4;
const MOVES: Partial<Record<string, number>> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: VISIBLE_ROWS - 1,
  PageUp: 1 - VISIBLE_ROWS,
  End: Infinity,
  Home: -Infinity,
};

export interface Sort {
  id: string;
  descending: boolean;
}

interface Props {
  label: string;
  rows: Row[];
  columns: Column[];
  /** What to say while there is no row. */
  emptiness: string;
  sort: Sort;
  /** Null while the row of filters is hidden. */
  filters: Filters | null;
  /** Null if there are no curves. */
  drawn: Set<string> | null;
  selected: string | null;
  onSort: (sort: Sort) => void;
  onFilter: (column: string, text: string) => void;
  onDraw: (rows: Row[], drawn: boolean) => void;
  onSelect: (row: Row) => void;
}

export function Table(props: Props) {
  const { label, rows, columns, drawn, onDraw, onSelect } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const [scrolledRows, setScrolledRows] = useState(0);
  const [cursor, setCursor] = useState(0);
  const top = Math.max(0, Math.min(scrolledRows, rows.length - VISIBLE_ROWS));
  const first = Math.max(0, top - SPARE_ROWS);
  const end = Math.min(rows.length, top + VISIBLE_ROWS + SPARE_ROWS);

  function onKeyDown(event: KeyboardEvent) {
    const element = scroller.current;
    const row = rows[Math.min(cursor, rows.length - 1)];
    const move = MOVES[event.key];
    if (event.target !== element || !element || !row) return;
    if (move) {
      const next = Math.max(0, Math.min(rows.length - 1, cursor + move));
      const highest = next * ROW_HEIGHT;
      element.scrollTop = Math.min(
        highest,
        Math.max(element.scrollTop, highest - (VISIBLE_ROWS - 2) * ROW_HEIGHT),
      );
      setCursor(next);
    } else if (event.key === 'Enter') onSelect(row);
    else if (event.key === ' ') onDraw([row], !drawn?.has(row.id));
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div
      ref={scroller}
      class="expman-table"
      role="group"
      tabIndex={0}
      aria-label={`${label}. The arrow keys move, Enter opens a trial, and Space draws it.`}
      data-lm-suppress-shortcuts
      style={{ maxHeight: (VISIBLE_ROWS + 1.5) * ROW_HEIGHT, '--expman-row': `${ROW_HEIGHT}px` }}
      onScroll={(event) => setScrolledRows(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
      onKeyDown={onKeyDown}
    >
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <Head {...props} />
        <tbody>
          <tr aria-hidden="true" style={{ height: first * ROW_HEIGHT }} />
          {rows.slice(first, end).map((row, index) => (
            <tr
              key={index} // so that scrolling changes texts, and builds no elements
              data-trial={row.trial.number}
              aria-rowindex={first + index + 2}
              aria-selected={row.id === props.selected}
              class={first + index === cursor ? 'expman-cursor' : ''}
              onClick={() => (setCursor(first + index), onSelect(row))}
            >
              {columns.map((column) => (
                <Cell key={column.id} {...{ row, column, drawn, onDraw }} />
              ))}
            </tr>
          ))}
          <tr aria-hidden="true" style={{ height: (rows.length - end) * ROW_HEIGHT }} />
        </tbody>
      </table>
      {rows.length === 0 && <p class="expman-quiet expman-empty">{props.emptiness}</p>}
    </div>
  );
}

function Head({ rows, columns, sort, filters, drawn, onSort, onFilter, onDraw }: Props) {
  const anyDrawn = !!drawn && rows.some((row) => drawn.has(row.id));
  const direction = sort.descending ? 'descending' : 'ascending';
  return (
    <thead>
      <tr>
        {columns.map(({ id, name, kind }) => (
          <th
            key={id}
            class={`expman-is-${kind}`}
            aria-sort={id === sort.id ? direction : undefined}
          >
            {kind === 'trial' && drawn && (
              <input
                type="checkbox"
                aria-label="Draw all"
                checked={anyDrawn}
                indeterminate={anyDrawn && rows.some((row) => !drawn.has(row.id))}
                onChange={() => onDraw(rows, !anyDrawn)}
              />
            )}
            <button
              title={`Sort by ${name}`}
              onClick={() => onSort({ id, descending: id === sort.id && !sort.descending })}
            >
              {name}
            </button>
          </th>
        ))}
      </tr>
      {filters && (
        <tr class="expman-filters">
          {columns.map(({ id, name, kind }) => (
            <th key={id} class={`expman-is-${kind}`}>
              <input
                aria-label={`Filter ${name}`}
                title="Such as >0.9, or 1e-4..1e-2, or adam, sgd, or !error"
                size={1}
                value={[filters[id] ?? ''].flat().join(', ')}
                onInput={(event) => onFilter(id, event.currentTarget.value)}
              />
            </th>
          ))}
        </tr>
      )}
    </thead>
  );
}

function Cell({
  row,
  column,
  drawn,
  onDraw,
}: Pick<Props, 'drawn' | 'onDraw'> & { row: Row; column: Column }) {
  const { number, status, progress, warned, download, pruned, size, counted } = row.trial;
  if (column.kind === 'trial')
    return (
      <td class="expman-is-trial">
        {drawn && (
          <input
            type="checkbox"
            tabIndex={-1}
            aria-label={`Draw trial ${number}`}
            disabled={row.run.drawable?.includes(number) === false}
            checked={drawn.has(row.id)}
            style={{ accentColor: row.color }}
            onClick={(event) => event.stopPropagation()}
            onChange={(event) => onDraw([row], event.currentTarget.checked)}
          />
        )}
        <button tabIndex={-1} aria-label={`Details of trial ${number}`}>
          {numbersOf(row.trial)}
        </button>
        {number === row.run.best && (
          <span class="expman-star" title={size ? 'The best mean' : 'The best trial'}>
            ★
          </span>
        )}
      </td>
    );
  if (column.kind === 'status')
    return (
      <td class="expman-is-status">
        <StatusLabel status={status} />
        {status === 'running' && progress !== null && <small>{Math.floor(100 * progress)}%</small>}
        {pruned && <small>pruned</small>}
        {size && (
          <small
            class={counted !== size && !isLive(status) ? 'expman-warned' : ''}
            title={`${counted} of its ${size} seeds have a result`}
          >
            {counted}/{size}
          </small>
        )}
        {warned && (
          <span class="expman-warned" title="It has warnings">
            ⚠
          </span>
        )}
        {download === 'done' && <small title="Downloaded">↓</small>}
      </td>
    );
  const value = column.valueOf(row);
  if (isMean(value))
    return (
      <td
        class={`expman-is-${column.kind}`}
        title={`${value.mean}, over ${value.n} of ${size} seeds`}
      >
        {formatMean(value)[0]}
        <span class="expman-quiet">{formatMean(value)[1]}</span>
        {value.n !== counted && <small class="expman-warned">({value.n})</small>}
      </td>
    );
  const text = textOf(column, row);
  return (
    <td
      class={`expman-is-${column.kind}`}
      title={typeof value === 'number' && column.kind !== 'time' ? String(value) : text}
    >
      {text}
    </td>
  );
}
