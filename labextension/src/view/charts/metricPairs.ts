/** Which metrics share a chart: `train_loss` with `val_loss`, and `loss/train` with `loss/val`. */
import type { Curve } from '../protocol';

export interface Member {
  metric: string;
  dash: 'solid' | 'dash' | 'dot' | 'dashdot';
}

export interface Group {
  title: string;
  members: Member[];
}

const SPLITS = 'train(?:ing)?|val(?:id(?:ation)?)?|eval|dev|test';
const FIRST = new RegExp(`^(${SPLITS})[_/. -](.+)$`, 'is');
const LAST = new RegExp(`^(.+)[_/. -](${SPLITS})$`, 'is');
const DASHES = ['solid', 'dash', 'dot', 'dashdot'] as const;

function parse(metric: string) {
  const [, before, tail] = FIRST.exec(metric) ?? [];
  const [, head, after] = LAST.exec(metric) ?? [];
  const split = (before ?? after ?? '').toLowerCase();
  return {
    metric,
    base: tail ?? head ?? metric,
    order: /^(train|$)/.test(split) ? 0 : split === 'test' ? 2 : 1,
  };
}

export function groupsOf(metrics: string[]): Group[] {
  const byBase = new Map<string, ReturnType<typeof parse>[]>();
  for (const parsed of metrics.map(parse))
    byBase.set(parsed.base, [...(byBase.get(parsed.base) ?? []), parsed]);
  return [...byBase].map(([base, found]) =>
    groupOf(
      base,
      found.sort((a, b) => a.order - b.order).map(({ metric }) => metric),
    ),
  );
}

function groupOf(title: string, metrics: string[]): Group {
  return {
    title: metrics.length > 1 ? title : (metrics[0] ?? title),
    members: metrics.map((metric, index) => ({ metric, dash: DASHES[index] ?? 'dashdot' })),
  };
}

export const metricsOf = (groups: Group[]) =>
  groups.flatMap(({ members }) => members.map(({ metric }) => metric));

/** Whether `other` had come much further when `curve` got its last point. Bands have no times, so their ends count. */
function isBehind(curve: Curve, other: Curve): boolean {
  const [step = 0, time = Infinity] = [curve.steps.at(-1), curve.seconds.at(-1)];
  const then = other.steps.findLast((_, n) => (other.seconds[n] ?? 0) <= time) ?? 0;
  return then > 1.5 * step + 2;
}

/** Whether the steps of two metrics count different things, such as batches and epochs. */
function countApart(rows: Curve[][], metrics: string[]): boolean {
  const pairs = rows
    .map((own) => own.filter(({ metric }) => metrics.includes(metric)))
    .filter((pair): pair is [Curve, Curve] => pair.length === 2);
  const apart = pairs.filter(([a, b]) => isBehind(a, b) || isBehind(b, a));
  // One band alone may only be waiting for its next evaluation.
  return apart.some(([{ band }]) => !band || 2 * apart.length > pairs.length);
}

/** The charts of a group, each of metrics that can share their steps. `rows` has each trial's curves. */
export function bySteps(group: Group, rows: Curve[][]): Group[] {
  const parts: string[][] = [];
  for (const metric of metricsOf([group])) {
    const part = parts.find((own) => !own.some((other) => countApart(rows, [metric, other])));
    if (part) part.push(metric);
    else parts.push([metric]);
  }
  return parts.length > 1 ? parts.map((own) => groupOf(own.join(', '), own)) : [group];
}

export const split = (group: Group) => metricsOf([group]).map((one) => groupOf(one, [one]));
