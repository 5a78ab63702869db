/** How the user has chosen to see the curves. */
import type { Axis } from '../protocol';

export interface Smoothing {
  weight: number;
  /** A shorter curve is left as it is. */
  fromPoints: number;
}

export interface Look {
  axis: Axis;
  /** A metric whose values stand in for the steps. */
  x?: string;
  smoothing: Smoothing;
  logScale: boolean;
  /** Of usage curves: the unit of running time that their steps count. They are plotted from zero. */
  unit?: string;
}
