/** The order of the table's rows, and a column's filter as one types it: `>0.9`, `1e-4..1e-2`, `adam, sgd` or `!error`. */
import { formatMean, isMean, toNumber } from '../format';
import type { Order, Value } from '../protocol';
import { type Column, type Row, type ShownRun, textOf } from './sheet';

/** By column. A brushed axis of names sets the list of those that pass. */
export type Filters = Partial<Record<string, string | string[]>>;

type Test = (row: Row) => boolean;

const numberIn = (text: string | undefined, otherwise: number) =>
  text?.trim() ? Number(text) : otherwise;

/** The ends of `a..b`, either of which can be left out. */
export function rangeIn(filter: string): [number, number] | null {
  const [, low, high] = /^([^,]*?)\.\.([^,]*)$/.exec(filter) ?? [];
  const ends: [number, number] = [numberIn(low, -Infinity), numberIn(high, Infinity)];
  return low === undefined || ends.some(Number.isNaN) ? null : ends;
}

/** Commas part a filter, and so does a space between two comparisons. Within brackets, neither does. */
function partsOf(filter: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const piece of filter.split(/([,[\](){}]|(?<=\d)\s+(?=[<>]))/)) {
    if (/^[[({]$/.test(piece)) depth++;
    else if (depth && /^[\])}]$/.test(piece)) depth--;
    parts.push(!depth && /^(,|\s+)$/.test(piece) ? '' : `${parts.pop()}${piece}`);
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** Neither case matters, nor a space after a comma. */
const plainly = (text: string) => text.toLowerCase().replace(/,\s+/g, ',').trim();

/** All that a cell can be found by. */
function wordsOf(column: Column, row: Row): string[] {
  const value = column.valueOf(row);
  if (column.kind === 'trial') return (row.trial.members ?? [row.trial.number]).map(String);
  const text = plainly(textOf(column, row));
  if (column.kind === 'status' && row.trial.pruned) return [text, 'pruned'];
  return isMean(value) ? [text, formatMean(value)[0]] : [text];
}

function read(part: string) {
  const [, sign = '', rest = ''] = /^([<>]=?|==?)?\s*(.*)$/s.exec(part) ?? [];
  return { sign, rest, bound: numberIn(rest, NaN) };
}

/** What is wrong with a filter, if it compares with something that is no number. */
export function hintFor(filter: string | string[]): string {
  const wrong = (Array.isArray(filter) ? [] : partsOf(filter))
    .map((part) => read(part.replace(/^!/, '')))
    .find(
      ({ sign, rest, bound }) => rest && Number.isNaN(bound) && /^[<>]|^=[<>]/.test(sign + rest),
    );
  return wrong ? 'Compare with a number, as in >0.9 or <=1e-3.' : '';
}

function testOf(column: Column, part: string, rows: Row[]): Test {
  const number = (row: Row) => toNumber(column.valueOf(row));
  const range = rangeIn(part);
  if (range) return (row) => number(row) >= range[0] && number(row) <= range[1];
  const { sign, rest, bound } = read(part);
  if (sign.startsWith('<'))
    return (row) => number(row) < bound || (sign === '<=' && number(row) === bound);
  if (sign.startsWith('>'))
    return (row) => number(row) > bound || (sign === '>=' && number(row) === bound);
  const wanted = plainly(rest);
  const isWhole = (row: Row) => number(row) === bound || wordsOf(column, row).includes(wanted);
  // A whole value means that value. Anything else finds the values that it is part of, but 50 is no part of 500.
  if (sign || rows.some(isWhole)) return isWhole;
  const isText = (row: Row) => typeof column.valueOf(row) === 'string';
  return (row) =>
    (Number.isNaN(bound) || isText(row)) &&
    wordsOf(column, row).some((word) => word.includes(wanted));
}

function filterOf(column: Column, filter: string | string[], rows: Row[]): Test {
  if (Array.isArray(filter)) return (row) => filter.includes(textOf(column, row));
  const shows = (text: string) => (row: Row) => plainly(textOf(column, row)) === text;
  // A value can look like a filter, as `<unk>` and `red, green` do.
  const [whole, negated] = [shows(plainly(filter)), shows(plainly(filter).slice(1))];
  if (column.kind === 'param' && /[,<>=!]/.test(filter) && !/^[!<>=]+$/.test(filter)) {
    if (rows.some(whole)) return whole;
    if (/^!.*[,<>=]/.test(filter) && rows.some(negated)) return (row) => !negated(row);
  }
  const parts = partsOf(filter).filter((part) => !/^[!<>=]+$/.test(part));
  const test = (part: string) => testOf(column, part, rows);
  const plain = parts.filter((part) => !part.startsWith('!'));
  const [above, below] = ['>', '<'].map((sign) => plain.find((part) => part.startsWith(sign)));
  // `>1, <5` is the range between them. `<1, >5` is all that lies outside it.
  const ends = above && below && read(above).bound <= read(below).bound ? [above, below] : [];
  const wanted = plain.filter((part) => !ends.includes(part)).map(test);
  const within = ends.map(test);
  if (within.length) wanted.push((row) => within.every((passes) => passes(row)));
  const unwanted = parts.filter((part) => part.startsWith('!')).map((part) => test(part.slice(1)));
  return (row) =>
    (!wanted.length || wanted.some((passes) => passes(row))) &&
    !unwanted.some((passes) => passes(row));
}

export function filterRows(rows: Row[], columns: Column[], filters: Filters): Row[] {
  const tests = columns.flatMap((column) => {
    const filter = filters[column.id];
    return filter ? [filterOf(column, filter, rows)] : [];
  });
  return tests.length ? rows.filter((row) => tests.every((test) => test(row))) : rows;
}

/** Numbers come before text. What is missing or NaN comes last in either direction. */
export function sortRows<Row>(
  rows: Row[],
  valueOf: (row: Row) => Value | undefined,
  descending: boolean,
): Row[] {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = rows.map((row) => {
    const value = valueOf(row);
    const number = toNumber(value);
    const text = typeof value === 'string' ? value : '';
    return {
      row,
      number,
      text,
      rank: typeof value === 'string' ? 1 : Number.isNaN(number) ? 2 : 0,
    };
  });
  keyed.sort((a, b) => {
    const order = a.rank === 1 ? collator.compare(a.text, b.text) : a.number - b.number || 0;
    return a.rank - b.rank || (descending ? -order : order);
  });
  return keyed.map(({ row }) => row);
}

const hasResult = ({ trial: { counted, status } }: Row) =>
  !!counted || status === 'complete' || status === 'stopped';

/** Only the standings rank. One run's rows come with their ranks, and several runs with an order. */
export function bestFirst(rows: Row[], runs: ShownRun[], order?: Order): Row[] {
  if (!runs.some((run) => run.objective)) return rows;
  const listed = order?.[runs.some((run) => run.grouped) ? 'settings' : 'trials'];
  const ranks = new Map(listed?.map(([run, number], rank) => [`${runs[run]?.id}:${number}`, rank]));
  // A trial may be newer than the order.
  const rankOf = (row: Row) => (order ? (ranks.get(row.id) ?? ranks.size) : (row.trial.rank ?? 0));
  return rows.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** Whether the rows that have a result go down a column from its best value on. */
export function followsColumn(rows: Row[], { valueOf, lower }: Column): boolean {
  const scored = rows.filter((row) => hasResult(row) && !Number.isNaN(toNumber(valueOf(row))));
  return sortRows(scored, valueOf, !lower).every((row, n) => row === scored[n]);
}
