import { expect, test } from 'vitest';
import type { ListedRun } from '../src/view/protocol';
import { textOf } from '../src/view/runs/RunList';
import { countOf } from '../src/view/Status';

const listed = (status: ListedRun['status'], counts: ListedRun['counts']) =>
  ({ id: 'a/1', status, counts, size: 8, created: 0, best: null, note: '', text: '' }) as ListedRun;

test('a run’s count is that of its trials with a result', () => {
  const counts = [
    { complete: 3, canceled: 5 },
    { complete: 2, stopped: 1, error: 1, running: 4 },
    { complete: 7, discarded: 1 },
  ];
  expect(counts.map((own) => countOf(listed('canceled', own)))).toEqual(['3/8', '3/8', '7/8']);
});

test('a search knows the words that the list shows', () => {
  const runs = [
    listed('complete', { complete: 8 }),
    listed('complete', { complete: 6, error: 2 }),
    listed('complete', { error: 8 }),
    listed('canceled', { complete: 3, canceled: 5 }),
    listed('error', { canceled: 8 }),
    { id: 'a/2', experiment: 'a', unreadable: 'It is damaged.' },
  ];
  const found = (word: string) => runs.flatMap((run, n) => (textOf(run).includes(word) ? n : []));
  const words = ['failed', 'partial', 'no result', '3/8', 'canceled', 'unreadable', 'damaged'];
  expect(words.map(found)).toEqual([[1, 2, 4], [1], [2], [3], [3], [5], [5]]);
});
