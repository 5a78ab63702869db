import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { groupsOf } from '../src/view/charts/metricPairs';
import { apart } from '../src/view/charts/scales';
import {
  fromDateText,
  smoothed,
  toDateText,
  tracesOf,
  withFaintAsOne,
} from '../src/view/charts/traces';
import { formatDuration, formatExactly, formatValue } from '../src/view/format';
import { type RunHeading, type TrialRow, type Value, VERSION } from '../src/view/protocol';
import { finished, shareOfTrial } from '../src/view/Status';
import { filterRows, hintFor, sortRows } from '../src/view/table/filterAndSort';
import type { Column, Row } from '../src/view/table/sheet';

test('values have the digits that Python gives them', () => {
  const path = new URL('../../tests/data/digits.json', import.meta.url);
  const cases = JSON.parse(readFileSync(path, 'utf8')) as [Value, string][];
  const spelled = (value: Value) => formatValue(value).replace(/e([+-])(\d)\b/g, 'e$10$2');
  expect(cases.map(([value]) => spelled(value))).toEqual(cases.map(([, text]) => text));
});

test('values are short and never misleading', () => {
  const values = [0.001, 1e-5, 0.123456, 12345.6, 1e21, 20, { number: '-Infinity' }, null, false];
  expect(values.map(formatValue)).toEqual([
    '0.001',
    '1e-5',
    '0.12346',
    '12346',
    '1e+21',
    '20',
    '-∞',
    '',
    'false',
  ]);
  expect([0.25, 59.7, 3725].map(formatDuration)).toEqual(['0.3s', '1m 0s', '1h 2m']);
});

test('a mean has as many digits as its standard deviation supports', () => {
  const pairs = [
    [0.60968, 0.0789],
    [1234.5, 120],
    [3e-7, 1.23e-7],
    [2, 0],
    [0.5, null],
  ] as const;
  expect(pairs.map(([mean, deviation]) => formatValue({ mean, deviation, n: 2 }))).toEqual([
    '0.610 ± 0.079',
    '1235 ± 120',
    '3e-7 ± 1.2e-7',
    '2 (all equal)',
    '0.5',
  ]);
});

test('progress counts no trial that is yet to be sampled, and follows the clock if that is nearer its end', () => {
  const percent = (
    size: number,
    time_limit: RunHeading['time_limit'],
    counts: RunHeading['counts'] = { complete: 2 },
  ) => {
    const run = { size, counts, time_limit } as RunHeading;
    return 100 * finished(run) * shareOfTrial(run);
  };
  const time = { spent_s: 50, limit_s: 100, alone: false };
  expect([
    percent(10, null),
    percent(10, time),
    percent(2, { ...time, alone: true }),
    percent(0, null, {}),
  ]).toEqual([20, 50, 50, 0]);
});

test('missing values and NaN sort last in both directions', () => {
  const values: Value[] = [{ number: 'NaN' }, 2, 'a10', null, { number: 'Infinity' }, 'a9', -1];
  const rows = values.map((value, number) => ({ number, values: [value] }) as TrialRow);
  const order = (descending: boolean) =>
    sortRows(rows, (row) => row.values[0], descending).map((row) => row.number);
  expect(order(false)).toEqual([6, 1, 4, 5, 2, 0, 3]);
  expect(order(true)).toEqual([4, 1, 6, 2, 5, 0, 3]);
});

test('a NaN breaks the line, gets a marker, and advances the smoothing by nothing', () => {
  const values = [1, { number: 'NaN' }, 3];
  const curve = {
    trial: 0,
    metric: 'm',
    started: 0,
    steps: [0, 1, 2],
    seconds: [],
    values,
    lows: null,
    highs: null,
    merged: 1,
    broken: [1],
  };
  const [raw, smooth, marker] = tracesOf(
    { id: '', curve, label: ['<b>'], color: '', dash: 'solid' },
    'step',
    0.5,
  );
  expect(raw).toMatchObject({ y: [1, null, 3] });
  expect(smooth).toMatchObject({
    y: [1, null, expect.closeTo(1.75 / 0.75)],
    mode: 'lines+markers',
  });
  const inPairs = {
    id: '',
    curve: { ...curve, merged: 2 },
    label: [],
    color: '',
    dash: 'solid' as const,
  };
  expect(tracesOf(inPairs, 'step', 0.5)[1]?.y).toEqual([1, null, expect.closeTo(2.6)]);
  expect(marker).toMatchObject({ x: [1], y: [1], text: ['NaN'] });
});

test('many faint lines become one, which keeps every point', () => {
  const faint = (n: number) => ({ opacity: 0.3, x: [0, 1], y: [n, 99] });
  const traces = Array.from({ length: 13 }, (_, n) => [faint(n), { name: `${n}` }]).flat();
  expect(withFaintAsOne(traces.slice(2))).toEqual(traces.slice(2));
  const [one, ...others] = withFaintAsOne(traces);
  expect([others.length, one?.y?.length, one?.y?.slice(0, 5)]).toEqual([
    13,
    39,
    [0, 99, null, 1, 99],
  ]);
});

test('a split of a metric shares its chart', () => {
  const metrics = [
    'val_loss',
    'train_loss',
    'acc/val',
    'acc/train',
    'f1',
    'val_f1',
    'val_only',
    'interval',
    'testament',
  ];
  expect(
    groupsOf(metrics).map(({ title, members }) => [title, ...members.map(({ metric }) => metric)]),
  ).toEqual([
    ['loss', 'train_loss', 'val_loss'],
    ['acc', 'acc/train', 'acc/val'],
    ['f1', 'f1', 'val_f1'],
    ['val_only', 'val_only'],
    ['interval', 'interval'],
    ['testament', 'testament'],
  ]);
});

test.each([
  ['>=1', [1, 10]],
  ['<1', [0.001]],
  ['1e-3..1', [0.001, 1]],
  ['2..', [10]],
  ['1', [1]],
  ['ADAM', ['adam']],
  ['ada', ['adam', 'adamw']],
  ['>1e-4, <5', [0.001, 1]],
  ['>=1 <10', [1]],
  ['<1, >5', [0.001, 10]],
  ['==10', [10]],
  ['!=1, !ada', [0.001, 10, null]],
  ['=adam, 10', [10, 'adam']],
  ['!adam, !<5', [10, 'adamw', null]],
  ['none', [null]],
])('the filter %s passes %j', (filter, passing) => {
  const values = [0.001, 1, 10, 'adam', 'adamw', null];
  const rows = values.map((_, number) => ({ trial: { number } }) as Row);
  const column: Column = {
    id: 'x',
    name: 'x',
    kind: 'param',
    valueOf: (row) => values[row.trial.number],
  };
  expect(filterRows(rows, [column], { x: filter }).map(column.valueOf)).toEqual(passing);
});

test('a comparison with no number gets a hint', () => {
  expect(['>big', '=>8', '>8', '>', 'adam'].map((filter) => !!hintFor(filter))).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
});

test('smoothing leaves a constant exactly as it is', () => {
  expect(new Set(smoothed(Array<number>(500).fill(3e-4), 0.6))).toEqual(new Set([3e-4]));
});

test('dates go to Plotly and back, in every length that it writes', () => {
  const at = Date.UTC(2026, 0, 2, 15, 57);
  expect(toDateText(at)).toBe('2026-01-02 15:57:00.000');
  const texts = ['2026-01-02 15:57:00.5004', '2026-01-02 15:57', '2026-01-02 15', '2026-01-02'];
  expect(texts.map((text) => (fromDateText(text) - at) / 1000)).toEqual([0.5, 0, -3420, -57420]);
});

test('a parameter has all its digits, and no row of zeros', () => {
  expect([9.34e-6, 0.123456789, 0, null].map(formatExactly)).toEqual([
    '9.34e-6',
    '0.123456789',
    '0',
    'None',
  ]);
});

test('labels on an axis do not cover each other', () => {
  const ticks: [number, string][] = [
    [0, '1e-5'],
    [0.96, '0.2'],
    [1, '0.3'],
  ];
  expect(apart(ticks, 0.06).map(([, label]) => label)).toEqual(['0.3', '1e-5']);
});

test('package.json has the version of the Python package', () => {
  expect(JSON.parse(readFileSync('package.json', 'utf8')).version).toBe(VERSION);
});
