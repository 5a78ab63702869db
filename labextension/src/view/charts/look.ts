/** How the user has chosen to see the curves. */
import type { Axis } from '../protocol';
import type { Smoothing } from './traces';

export interface Look {
  axis: Axis;
  /** A metric whose values stand in for the steps. */
  x?: string;
  smoothing: Smoothing;
  logScale: boolean;
  /** Of usage curves: the unit of running time that their steps count. They are plotted from zero. */
  unit?: string;
}
