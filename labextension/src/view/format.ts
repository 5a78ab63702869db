/** Values, times and counts as the view words them. */
import type { Mean, RunHeading, RunTable, Value } from './protocol';

/** The same as in jupyter_expman/views/curves.py. */
const COLORS = [
  '#4e79a7 #f28e2b #59a14f #e15759 #b07aa1 #17a2b8 #c9a227 #9c755f #e377c2 #7f7f7f',
  '#6f5bd6 #b5540b #1b9e77 #c2185b #8bc34a #64b5f6 #ff8a80 #827717 #26c6a6 #ab47bc',
].flatMap((line) => line.split(' '));

/** Each round starts one further on, or a grid's every tenth trial would look the same. */
export function colorOf(index: number): string {
  return COLORS[(index + Math.floor(index / COLORS.length)) % COLORS.length] as string;
}

/** In a comparison, each run's colours start this far after those of the run before. */
export const colorsTaken = (size: number) => Math.min(size, 10);

export function toNumber(value: Value | undefined): number {
  if (typeof value === 'number' || typeof value === 'boolean') return Number(value);
  if (!value || typeof value !== 'object') return NaN;
  return 'mean' in value ? value.mean : Number(value.number);
}

export const isMean = (value: Value | undefined): value is Mean =>
  !!value && typeof value === 'object' && 'mean' in value;

/** The mean and its deviation, both to the deviation's second digit where that is short. */
export function formatMean({ mean, deviation }: Mean): [string, string] {
  if (deviation === null) return [formatValue(mean), ''];
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(deviation)));
  return decimals <= 5 && Math.abs(mean) + deviation < 1e7
    ? [mean.toFixed(decimals), ` ± ${deviation.toFixed(decimals)}`]
    : [formatValue(mean), ` ± ${formatValue(Number(deviation.toPrecision(2)))}`];
}

export const formatPlan = ({ plan }: RunTable) => plan.charAt(0).toUpperCase() + plan.slice(1);

export function formatValue(value: Value | undefined): string {
  if (value === null || value === undefined) return '';
  if (isMean(value)) return formatMean(value).join('');
  if (typeof value === 'object') return value.number.replace('Infinity', '∞');
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e7) return value.toExponential(2).replace(/\.?0+e/, 'e');
  return String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}

export function formatDuration(seconds: number | null): string {
  if (seconds === null) return '';
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60
    ? `${minutes}m ${whole % 60}s`
    : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatRefreshed(seconds: number | null): string {
  if (seconds === null) return 'Not refreshed yet';
  // With the date, since the page may stay open overnight.
  const parts = {
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    second: '2-digit',
  } as const;
  return `Refreshed ${new Date(seconds * 1000).toLocaleString(undefined, parts)}`;
}

export function finished({ counts }: RunHeading): number {
  const begun = Object.values(counts).reduce((sum, count) => sum + count, 0);
  return begun - (counts.queued ?? 0) - (counts.running ?? 0);
}

export function tally(run: RunHeading): string {
  const parts = Object.entries(run.counts).map(
    ([status, count]) => `${count.toLocaleString()} ${status}`,
  );
  return parts.join(', ') || 'No trial yet';
}

/** How much of a progress bar one trial takes. Under a time limit, the bar follows the nearer end. */
export function shareOfTrial(run: RunHeading): number {
  const byCount = 1 / Math.max(1, run.size);
  if (!run.time_limit) return byCount;
  const { spent_s, limit_s, alone } = run.time_limit;
  const begun = finished(run) + (run.counts.running ?? 0);
  const byTime = Math.min(1, spent_s / limit_s) / Math.max(1, begun);
  return alone ? byTime : Math.max(byCount, byTime);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
