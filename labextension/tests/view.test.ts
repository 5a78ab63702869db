import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { colorOf, formatDuration, formatValue } from '../src/view/format';
import { type TrialRow, type Value, VERSION } from '../src/view/protocol';
import { sortRows } from '../src/view/sorting';
import { toTrace } from '../src/view/traces';

test('values are short and never misleading', () => {
  const values = [0.001, 1e-5, 0.123456, 12345.6, 1e21, 20, { number: '-Infinity' }, null, false];
  expect(values.map(formatValue)).toEqual([
    '0.001',
    '1e-5',
    '0.1235',
    '12346',
    '1e+21',
    '20',
    '-∞',
    '',
    'false',
  ]);
  expect([0.25, 59.7, 3725].map(formatDuration)).toEqual(['0.3s', '1m 0s', '1h 2m']);
});

test('missing values and NaN sort last in both directions', () => {
  const values: Value[] = [{ number: 'NaN' }, 2, 'a10', null, { number: 'Infinity' }, 'a9', -1];
  const rows = values.map((value, number) => ({ number, values: [value] }) as TrialRow);
  const order = (descending: boolean) =>
    sortRows(rows, (row) => row.values[0], descending).map((row) => row.number);
  expect(order(false)).toEqual([6, 1, 4, 5, 2, 0, 3]);
  expect(order(true)).toEqual([4, 1, 6, 2, 5, 0, 3]);
});

test('a NaN breaks the line, and the point beside it stays visible', () => {
  const trace = toTrace({
    trial: 0,
    metric: 'm',
    label: '<b>',
    steps: [0, 1, 2],
    values: [1, { number: 'NaN' }, 3],
  });
  expect(trace).toMatchObject({ y: [1, null, 3], mode: 'lines+markers', name: '&#60;b&#62;' });
});

test('the view agrees with the Python package on its version and colours', () => {
  expect(readFileSync('jupyter_expman/__init__.py', 'utf8')).toContain(
    `__version__ = "${VERSION}"`,
  );
  expect(JSON.parse(readFileSync('package.json', 'utf8')).version).toBe(VERSION);
  const colors = readFileSync('jupyter_expman/views/curves.py', 'utf8').match(/#[0-9a-f]{6}/g);
  expect(Array.from({ length: 10 }, (_, trial) => colorOf(trial))).toEqual(colors);
});
