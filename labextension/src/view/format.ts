/** Values, times and counts as the view words them. */
import type { RunHeading, Value } from './protocol';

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
  return value && typeof value === 'object' ? Number(value.number) : NaN;
}

export function formatValue(value: Value | undefined): string {
  if (value === null || value === undefined) return '';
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

export function finished(run: RunHeading): number {
  return run.size - (run.counts.queued ?? 0) - (run.counts.running ?? 0);
}

export function tally(run: RunHeading): string {
  return Object.entries(run.counts)
    .map(([status, count]) => `${count.toLocaleString()} ${status}`)
    .join(', ');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
