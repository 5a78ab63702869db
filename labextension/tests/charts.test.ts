import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bySteps, type Group, groupsOf, metricsOf } from '../src/view/charts/metricPairs';
import { legendOf } from '../src/view/charts/picture';
import { type Line, onLogScale } from '../src/view/charts/traces';
import { shortened } from '../src/view/legends';
import type { Curve, RunTable, Value } from '../src/view/protocol';
import { filterRows } from '../src/view/table/filterAndSort';
import { type Column, grouped, type Row } from '../src/view/table/sheet';

const legends = JSON.parse(readFileSync('tests/data/legends.json', 'utf8')) as Record<
  string,
  [string[][], string[]]
>;

test.each(Object.entries(legends))('in a legend, %s', (_, [settings, expected]) => {
  expect(shortened(settings, 30).map((own) => own.join(', '))).toEqual(expected);
});

test('a saved legend takes more lines where one cannot tell the curves apart', () => {
  const labels = Array.from({ length: 16 }, (_, n) => [
    `trial ${n}`,
    ...[0, 1, 2, 3].map((bit) => `model.use_the_feature_${bit}=${(n >> bit) & 1}`),
  ]);
  expect(legendOf(labels)[5]).toEqual([
    'trial 5, use_the_feature_0=1, use_the_feature_1=0,',
    'use_the_feature_2=1, use_the_feature_3=0',
  ]);
});

/** Its points are spread over the seconds up to `until`. */
const curveOf = (metric: string, steps: number[], until = 100) =>
  ({ metric, steps, seconds: steps.map((_, n) => (until * (n + 1)) / steps.length) }) as Curve;
const upTo = (count: number) => [...Array(count).keys()];

test.each([
  [
    'batches and epochs',
    [curveOf('val_loss', upTo(5))],
    [['train_loss'], ['val_loss', 'test_loss']],
  ],
  ['one count', [curveOf('val_loss', [49, 99])], [['train_loss', 'val_loss', 'test_loss']]],
  ['a first evaluation', [curveOf('val_loss', [0], 1)], [['train_loss', 'val_loss', 'test_loss']]],
  [
    'a last test with no step',
    [curveOf('val_loss', [49, 99]), curveOf('test_loss', [0])],
    [['train_loss', 'val_loss'], ['test_loss']],
  ],
])('metrics share a chart only if they share their steps: %s', (name, others, expected) => {
  const [group] = groupsOf(expected.flat());
  const curves = [curveOf('train_loss', upTo(100)), ...others];
  if (name === 'batches and epochs') curves.push(curveOf('test_loss', [4]));
  expect(bySteps(group as Group, [curves]).map((part) => metricsOf([part]))).toEqual(expected);
});

test.each<[Value[], boolean, string]>([
  [[1, { number: '-Infinity' }], true, ''],
  [[0, 1], true, 'cannot show 0'],
  [[0, 0], false, 'are 0'],
  [[5, -1], false, 'negative'],
])('the values %j on a log scale: %s', (values, isLog, said) => {
  expect(onLogScale([{ curve: { values } } as Line])).toEqual([
    isLog,
    expect.stringContaining(said),
  ]);
});

const LISTS = ['[128, 64]', '[128, 64, 32]', '[64]', '[256, 128]'];

test.each<[string, Value[], number[]]>([
  ['[128, 64]', LISTS, [0]],
  ['[128,64]', LISTS, [0]],
  ['[128, 6', LISTS, [0, 1]],
  ['[64], [128, 64]', LISTS, [0, 2]],
  ['![128, 64]', LISTS, [1, 2, 3]],
  ['32', LISTS, [1]],
  ['50', ['resnet50', 'resnet18', 'resnext50_32x4d'], [0, 2]],
  ['!50', ['resnet50', 'resnet18'], [1]],
  ['==50', ['resnet50'], []],
  ['50', [50, 'resnet50'], [0]],
  ['50', [500, 150], []],
  ['red, green', ['red, green', 'red', 'green'], [0]],
  ['!red, green', ['red, green', 'red'], [1]],
  ['<unk>', ['<unk>', '<pad>'], [0]],
  ['0.610', [{ mean: 0.60968, deviation: 0.0789, n: 2 }, 0.7], [0]],
])('the filter %s among %j', (filter, values, passing) => {
  const rows = values.map((_, number) => ({ trial: { number } }) as Row);
  const column = { id: 'x', kind: 'param', valueOf: (row) => values[row.trial.number] } as Column;
  expect(filterRows(rows, [column], { x: filter }).map((row) => row.trial.number)).toEqual(passing);
});

test('a group has the marks of its seeds, and is found by them', () => {
  const run = grouped({
    trials: [
      { number: 1, note: 'odd' },
      { number: 3, note: '', pruned: true },
    ],
    seeds: {
      groups: [
        { number: 0, members: [0, 1], status: 'stopped' },
        { number: 2, members: [2, 3], status: 'stopped' },
      ],
    },
  } as RunTable);
  expect(run.trials.map(({ note }) => note)).toEqual(['Trial 1: odd', '']);
  const rows = run.trials.map((trial) => ({ trial }) as Row);
  const columns = [
    { id: 'status', kind: 'status', valueOf: (row) => row.trial.status },
    { id: 'trial', kind: 'trial', valueOf: (row) => row.trial.number },
  ] as Column[];
  const filters = [
    { status: 'pruned' },
    { status: '!pruned' },
    { status: 'stopped' },
    { trial: '3' },
  ];
  expect(
    filters.map((one) => filterRows(rows, columns, one).map((row) => row.trial.number)),
  ).toEqual([[2], [0], [0, 2], [2]]);
});
