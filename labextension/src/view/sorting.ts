/** The order of the table's rows. */
import { toNumber } from './format';
import type { Value } from './protocol';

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
