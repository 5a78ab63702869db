/** Where a column's values lie along an axis, from 0 to 1. */
import { formatValue, toNumber } from '../format';
import { LOG_FROM_RATIO } from '../protocol';
import { type Column, type Row, textOf } from '../table/sheet';

export interface Scale {
  kind: 'linear' | 'log' | 'names';
  /** NaN for a row that has no place on it. */
  place: (row: Row) => number;
  ticks: [number, string][];
  /** Whether it has so few values that many rows share each. */
  isDiscrete: boolean;
  /** The filter that passes what lies between two places. */
  between: (low: number, high: number) => string | string[];
  placeOfNumber?: (value: number) => number;
}

const MAX_TICKS = 7;

function ofNames(column: Column, rows: Row[]): Scale {
  const names = [
    ...new Set(
      rows.filter((row) => column.valueOf(row) !== undefined).map((row) => textOf(column, row)),
    ),
  ];
  const places = new Map(
    names.map((name, index) => [name, names.length > 1 ? index / (names.length - 1) : 0.5]),
  );
  const every = Math.ceil(names.length / MAX_TICKS);
  return {
    kind: 'names',
    isDiscrete: names.length <= MAX_TICKS,
    place: (row) => places.get(textOf(column, row)) ?? NaN,
    ticks: [...places]
      .filter((_, index) => index % every === 0)
      .map(([name, place]) => [place, name]),
    between: (low, high) =>
      [...places].filter(([, place]) => place >= low && place <= high).map(([name]) => name),
  };
}

export function scaleOf(column: Column, rows: Row[]): Scale {
  const isName = (row: Row) => {
    const value = column.valueOf(row);
    return (
      typeof value === 'string' ||
      typeof value === 'boolean' ||
      (value === null && column.kind === 'param')
    );
  };
  if (rows.some(isName)) return ofNames(column, rows);
  const values = [...new Set(rows.map((row) => toNumber(column.valueOf(row))))]
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  const [least = 0, most = 0] = [values[0], values.at(-1)];
  const isLog = least > 0 && most / least >= LOG_FROM_RATIO;
  const [forth, back] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const span = forth(most) - forth(least);
  const placeOfNumber = (value: number) =>
    span ? (forth(value) - forth(least)) / span : value - least + 0.5;
  const numberAt = (place: number) => back(forth(least) + place * span);
  const digits = 3 + Math.max(0, Math.ceil(Math.log10(Math.abs(most) / (most - least || 1)) || 0));
  const end = (place: number) =>
    place <= 0 || place >= 1 ? '' : Number(numberAt(place).toPrecision(Math.min(17, digits)));
  const isDiscrete = column.kind === 'param' && values.length <= MAX_TICKS;
  const marked = isDiscrete ? values : [least, numberAt(0.5), most];
  return {
    kind: isLog ? 'log' : 'linear',
    isDiscrete,
    placeOfNumber,
    place: (row) => placeOfNumber(toNumber(column.valueOf(row))),
    ticks: marked.map((value) => [
      placeOfNumber(value),
      formatValue(Number(value.toPrecision(Math.min(17, digits)))),
    ]),
    between: (low, high) => `${end(low)}..${end(high)}`,
  };
}

/** Leave out the ticks whose labels would cover a higher one's. */
export function apart(ticks: Scale['ticks'], least: number): Scale['ticks'] {
  const kept: Scale['ticks'] = [];
  for (const tick of ticks.toSorted(([a], [b]) => b - a))
    if ((kept.at(-1)?.[0] ?? Infinity) - tick[0] >= least) kept.push(tick);
  return kept;
}
