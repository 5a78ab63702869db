/** Which of a trial's figures stands for a step. */
import type { FigureSeries } from '../protocol';

export interface Frame {
  key: string;
  /** Null for a figure that has no step. */
  step: number | null;
}

/** All the steps at which any of them has a figure, in order. */
export const stepsOf = (series: FigureSeries[]): number[] =>
  [...new Set(series.flatMap(({ steps }) => steps))].sort((a, b) => a - b);

/** The last one up to this step. Trials need not draw at the same steps, or equally long. */
export function frameAt({ steps, keys }: FigureSeries, step: number): Frame | null {
  const index = steps.length ? steps.findLastIndex((own) => own <= step) : 0;
  const key = keys[index];
  return key === undefined ? null : { key, step: steps[index] ?? null };
}
