/** Which metrics share a chart: `train_loss` with `val_loss`, and `loss/train` with `loss/val`. */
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
  return [...byBase].map(([base, found]) => ({
    title: found.length > 1 ? base : (found[0]?.metric ?? base),
    members: found
      .sort((a, b) => a.order - b.order)
      .map(({ metric }, index) => ({ metric, dash: DASHES[index] ?? 'dashdot' })),
  }));
}
