/** How all the charts of a run are plotted. */
import { useMemo } from 'preact/hooks';
import type { Axis, Source } from '../protocol';
import { usePreferences } from '../services';
import { useKept } from '../storage';
import type { Sheet } from '../table/useSheet';
import type { Look } from './look';

/** A moving average of fewer points lags so far that it misleads. */
const SMOOTHED_FROM_POINTS = 50;

export type Controls = ReturnType<typeof useControls>;

export function useControls({ runs }: Sheet, { readOnly }: Source) {
  const preferences = usePreferences();
  const [axis, setTime] = useKept('axis', preferences.axis);
  const [metric, setMetric] = useKept<string | null>('x', null);
  const [logScale, setLogScale] = useKept('log', preferences.logScale);
  const [weight, setWeight] = useKept<number | null>('smoothing', null);
  // The titles of the shared charts that the user has split.
  const [splits, setSplits] = useKept<string[]>('split', []);
  // A report has too few of the points to place one metric along another.
  const axisMetrics = useMemo(() => {
    const all = [...new Set(runs.flatMap((run) => run.metrics))];
    return readOnly || all.length < 2 ? [] : all;
  }, [runs]);
  // Seeds run at different times, so their times cannot be laid over each other.
  const hasBands = runs.some((run) => run.grouped);
  const smoothing = {
    weight: weight ?? preferences.smoothing,
    fromPoints: weight === null ? SMOOTHED_FROM_POINTS : 0,
  };
  const x = axisMetrics.find((name) => name === metric);
  const look: Look = { axis: hasBands || x ? 'step' : axis, x, logScale, smoothing };
  const setAxis = (next: Axis, along?: string) => (setTime(next), setMetric(along ?? null));
  return { look, hasBands, axisMetrics, splits, setAxis, setLogScale, setWeight, setSplits };
}
