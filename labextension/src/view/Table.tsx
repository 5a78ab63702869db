/** The results table. Only the rows in sight are in the page. */
import { useMemo, useState } from 'preact/hooks';
import { colorOf, formatDuration, formatValue } from './format';
import type { RunTable, TrialRow, Value } from './protocol';
import { sortRows } from './sorting';
import { StatusLabel } from './Status';

const ROW_HEIGHT = 26;
const VISIBLE_ROWS = 11;
const SPARE_ROWS = 15;

interface Column {
  key: string;
  name: string;
  kind: string;
  valueOf: (row: TrialRow) => Value | undefined;
}

function columnsOf(run: RunTable): Column[] {
  const own = run.columns.map(({ name, kind }, index) => ({
    key: `${kind} ${name}`,
    name,
    kind,
    valueOf: (row: TrialRow) => row.values[index],
  }));
  // In a narrow sidebar the objective has to be in sight without scrolling.
  const isObjective = (column: Column) => column.kind === 'metric' && column.name === run.objective;
  return [
    { key: 'trial', name: 'trial', kind: 'trial', valueOf: (row) => row.number },
    { key: 'status', name: 'status', kind: 'status', valueOf: (row) => row.status },
    ...own.filter(isObjective),
    ...own.filter((column) => !isObjective(column)),
    { key: 'time', name: 'time', kind: 'time', valueOf: (row) => row.elapsed_s },
  ];
}

interface Props {
  run: RunTable;
  drawn: Set<number>;
  selected: number | null;
  onDraw: (trial: number, drawn: boolean) => void;
  onSelect: (trial: number) => void;
}

export function Table(props: Props) {
  const { run } = props;
  const [sort, setSort] = useState({ key: 'trial', descending: false });
  const [scrolledRows, setScrolledRows] = useState(0);
  const columns = useMemo(() => columnsOf(run), [run]);
  const rows = useMemo(() => {
    const column = columns.find(({ key }) => key === sort.key);
    return column ? sortRows(run.trials, column.valueOf, sort.descending) : run.trials;
  }, [columns, sort]);
  const first = Math.max(0, scrolledRows - SPARE_ROWS);
  const end = Math.min(rows.length, scrolledRows + VISIBLE_ROWS + SPARE_ROWS);
  const direction = sort.descending ? 'descending' : 'ascending';

  return (
    <div
      class="expman-table"
      style={{ maxHeight: (VISIBLE_ROWS + 1.5) * ROW_HEIGHT, '--expman-row': `${ROW_HEIGHT}px` }}
      onScroll={(event) => setScrolledRows(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
    >
      <table aria-label={`Results of ${run.id}`} aria-rowcount={rows.length + 1}>
        <thead>
          <tr>
            {columns.map(({ key, name, kind }) => (
              <th
                key={key}
                class={`expman-is-${kind}`}
                aria-sort={key === sort.key ? direction : undefined}
              >
                <button
                  title={`Sort by ${name}`}
                  onClick={() => setSort({ key, descending: key === sort.key && !sort.descending })}
                >
                  {name}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr aria-hidden="true" style={{ height: first * ROW_HEIGHT }} />
          {rows.slice(first, end).map((row) => (
            <Row key={row.number} row={row} columns={columns} {...props} />
          ))}
          <tr aria-hidden="true" style={{ height: (rows.length - end) * ROW_HEIGHT }} />
        </tbody>
      </table>
    </div>
  );
}

function Row({
  row,
  columns,
  run,
  drawn,
  selected,
  onDraw,
  onSelect,
}: Props & { row: TrialRow; columns: Column[] }) {
  const { number, status, progress } = row;
  return (
    <tr
      data-trial={number}
      class={number === selected ? 'expman-selected' : ''}
      onClick={() => onSelect(number)}
    >
      <td class="expman-is-trial">
        {run.drawn.length > 0 && (
          <input
            type="checkbox"
            aria-label={`Draw trial ${number}`}
            checked={drawn.has(number)}
            style={{ accentColor: colorOf(number) }}
            onClick={(event) => event.stopPropagation()}
            onChange={(event) => onDraw(number, event.currentTarget.checked)}
          />
        )}
        <button aria-label={`Details of trial ${number}`}>{number}</button>
        {number === run.best && (
          <span class="expman-star" title="The best trial">
            ★
          </span>
        )}
      </td>
      <td class="expman-is-status">
        <StatusLabel status={status} />
        {status === 'running' && progress !== null && <small>{Math.floor(100 * progress)}%</small>}
        {row.warned && (
          <span class="expman-warned" title="It has warnings">
            ⚠
          </span>
        )}
        {row.download === 'done' && <small title="Downloaded">↓</small>}
      </td>
      {columns.slice(2).map(({ key, kind, valueOf }) => {
        const value = valueOf(row);
        const text =
          kind === 'time'
            ? formatDuration(row.elapsed_s)
            : kind === 'param' && value === null
              ? 'None'
              : formatValue(value);
        return (
          <td
            key={key}
            class={`expman-is-${kind}`}
            title={typeof value === 'number' && kind !== 'time' ? String(value) : text}
          >
            {text}
          </td>
        );
      })}
    </tr>
  );
}
