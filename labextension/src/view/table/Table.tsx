/** The results table. Only the rows in sight are in the page. */
import { useEffect, useRef, useState } from 'preact/hooks';
import { formatMean, isMean } from '../format';
import { useSize } from '../layout';
import { onOneLine } from '../legends';
import { isLive } from '../protocol';
import { StatusLabel } from '../Status';
import type { Filters } from './filterAndSort';
import { type Lit, useLit } from './lit';
import { type Column, labelOf, numbersOf, type Row, textOf } from './sheet';

const [ROW_HEIGHT, SECOND_LINE] = [24, 14];
const SETTINGS_ROOM = 44; // characters, in a sidebar
const SPARE_ROWS = 3;
const MAX_ROWS_IN_SIGHT = 100;

export interface Sort {
  id: string;
  descending: boolean;
}

interface Props {
  label: string;
  rows: Row[];
  columns: Column[];
  /** The parameters whose values also stand on a second line, which is always in sight. */
  named: Column[];
  /** What to say while there is no row. */
  emptiness: string;
  sort: Sort | undefined;
  /** Null while the row of filters is hidden. */
  filters: Filters | null;
  /** Of the plotted rows. Null if there are no curves. */
  colors: Map<string, string> | null;
  lit: Lit;
  selected: string | null;
  onSort: (sort: Sort) => void;
  onFilter: (column: string, text: string) => void;
  onPlot: (rows: Row[], plotted: boolean) => void;
  onSelect: (row: Row) => void;
}

export function Table(props: Props) {
  const { label, rows, columns, named, colors, lit, onPlot, onSelect } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const [scrolledRows, setScrolledRows] = useState(0);
  const [cursor, setCursor] = useState(0);
  const litId = useLit(lit);
  const [, height] = useSize(scroller);
  const rowHeight = ROW_HEIGHT + (named.length ? SECOND_LINE : 0);
  const inSight = Math.min(MAX_ROWS_IN_SIGHT, Math.ceil(height / rowHeight));
  const top = Math.max(0, Math.min(scrolledRows, rows.length - inSight));
  const first = Math.max(0, top - SPARE_ROWS);
  const end = Math.min(rows.length, top + inSight + SPARE_ROWS);
  const inPage = rows.slice(first, end);
  const settings = inPage.map((row) => labelOf(row, named, false).slice(1));
  const lines = onOneLine(settings, SETTINGS_ROOM);

  function reveal(index: number) {
    const element = scroller.current;
    if (!element || index < 0) return;
    const room = element.clientHeight - (element.querySelector('thead')?.offsetHeight ?? 0);
    const highest = index * rowHeight;
    element.scrollTop = Math.min(highest, Math.max(element.scrollTop, highest + rowHeight - room));
  }
  useEffect(() => {
    if (litId && lit.reveals) reveal(rows.findIndex(({ id }) => id === litId));
  }, [litId]);
  useEffect(() => reveal(0), [props.sort?.id, props.sort?.descending]);

  function onKeyDown(event: KeyboardEvent) {
    const row = rows[Math.min(cursor, rows.length - 1)];
    const page = Math.max(1, inSight - 3);
    const move = {
      ...{ ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page },
      ...{ End: Infinity, Home: -Infinity },
    }[event.key];
    if (event.target !== scroller.current || !row) return;
    if (move) {
      const next = Math.max(0, Math.min(rows.length - 1, cursor + move));
      reveal(next);
      setCursor(next);
      lit.set(rows[next]?.id ?? null);
    } else if (event.key === 'Enter') onSelect(row);
    else if (event.key === ' ') onPlot([row], !colors?.has(row.id));
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div
      ref={scroller}
      class={`expman-table ${named.length ? 'expman-two-lines' : ''}`}
      role="group"
      tabIndex={0}
      aria-label={`${label}. The arrow keys move, Enter opens a trial, and Space plots it.`}
      style={{ '--expman-row': `${rowHeight}px` }}
      onScroll={(event) => setScrolledRows(Math.floor(event.currentTarget.scrollTop / rowHeight))}
      onKeyDown={onKeyDown}
      onBlur={() => lit.set(null)}
    >
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <Head {...props} />
        <tbody onPointerLeave={() => lit.set(null)}>
          <tr aria-hidden="true" style={{ height: first * rowHeight }} />
          {inPage.map((row, index) => (
            <tr
              key={index} // so that scrolling changes texts, and builds no elements
              data-trial={row.trial.number}
              aria-rowindex={first + index + 2}
              aria-selected={row.id === props.selected}
              class={`${first + index === cursor ? 'expman-cursor' : ''} ${row.id === litId ? 'expman-lit' : ''}`}
              onPointerMove={() => row.id === litId || lit.set(row.id)}
              onClick={() => {
                scroller.current?.focus({ preventScroll: true });
                setCursor(first + index);
                lit.set(null);
                onSelect(row);
              }}
            >
              {columns.map((column) => (
                <Cell
                  key={column.id}
                  {...{ row, column, colors, onPlot }}
                  line={lines[index]}
                  settings={settings[index]}
                />
              ))}
            </tr>
          ))}
          <tr aria-hidden="true" style={{ height: (rows.length - end) * rowHeight }} />
        </tbody>
      </table>
      {rows.length === 0 && <p class="expman-quiet expman-empty">{props.emptiness}</p>}
    </div>
  );
}

/** A long name breaks after the dot, slash or underscore that is nearest to its middle. */
function inTwoLines(name: string): string[] {
  const longest = (at: number) => Math.max(at, name.length - at);
  const breaks = [...name.matchAll(/[._/]/g)].map(({ index }) => index + 1);
  const [at] = name.length > 12 ? breaks.sort((a, b) => longest(a) - longest(b)) : [];
  return at ? [name.slice(0, at), name.slice(at)] : [name];
}

function Head({ rows, columns, sort, filters, colors: plotted, onSort, onFilter, onPlot }: Props) {
  const anyPlotted = !!plotted && rows.some((row) => plotted.has(row.id));
  const direction = sort?.descending ? 'descending' : 'ascending';
  return (
    <thead>
      <tr>
        {columns.map(({ id, name, kind, taken }) => (
          <th
            key={id}
            class={`expman-is-${kind}`}
            aria-sort={id === sort?.id ? direction : undefined}
          >
            {kind === 'trial' && plotted && (
              <input
                type="checkbox"
                aria-label="Plot all"
                checked={anyPlotted}
                indeterminate={anyPlotted && rows.some((row) => !plotted.has(row.id))}
                onChange={() => onPlot(rows, !anyPlotted)}
              />
            )}
            <button
              title={`Sort by ${name}`}
              aria-label={inTwoLines(String(name)).length > 1 ? name : undefined}
              onClick={() => onSort({ id, descending: id === sort?.id && !sort.descending })}
            >
              {inTwoLines(String(name)).map((line, n) => (
                <span key={n}>{line}</span>
              ))}
            </button>
            {taken && (
              <small
                class="expman-taken"
                title={`The ${taken.end} value of each curve, ${taken.why}`}
              >
                {taken.end}
              </small>
            )}
          </th>
        ))}
      </tr>
      {filters && (
        <tr class="expman-filters">
          {columns.map(({ id, name, kind }) => (
            <th key={id} class={`expman-is-${kind}`}>
              <input
                aria-label={`Filter ${name}`}
                title={'Examples:\n>0.9\n==8\n1e-4..1e-2\nadam, sgd\n!error'}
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
  colors: plotted,
  onPlot,
  line,
  settings = [],
}: Pick<Props, 'colors' | 'onPlot'> & {
  row: Row;
  column: Column;
  line?: string;
  settings?: string[];
}) {
  const { number, status, progress, warned, download, pruned, size, counted, note } = row.trial;
  // An older report names only the single trials of its front.
  const isOnFront = row.trial.on_front ?? (!size && row.run.front?.best.includes(number));
  if (column.kind === 'trial')
    return (
      <td class="expman-is-trial">
        {plotted && (
          <input
            type="checkbox"
            tabIndex={-1}
            aria-label={`Plot trial ${number}`}
            disabled={row.run.drawable?.includes(number) === false}
            checked={plotted.has(row.id)}
            style={{ accentColor: plotted.get(row.id) }}
            onClick={(event) => event.stopPropagation()}
            onChange={(event) => onPlot([row], event.currentTarget.checked)}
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
        {number !== row.run.best && isOnFront && (
          <span
            class="expman-star"
            title="On the Pareto front: nothing else is better in both objectives"
          >
            ◆
          </span>
        )}
        {note && (
          <span class="expman-noted" role="img" aria-label="Has a note" title={note}>
            ✎
          </span>
        )}
        {line && (
          <small class="expman-settings" title={settings.join('\n')}>
            {line}
          </small>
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
            title={`${counted} of ${size} seeds are in the means`}
          >
            {counted}/{size}
          </small>
        )}
        {warned && (
          <span class="expman-warned" title="This trial has warnings">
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
