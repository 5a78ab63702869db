/** Values and times as the view words them. */
import type { Mean, RunTable, Value } from './protocol';

export function toNumber(value: Value | undefined): number {
  if (typeof value === 'number' || typeof value === 'boolean') return Number(value);
  if (!value || typeof value !== 'object') return NaN;
  return 'mean' in value ? value.mean : Number(value.number);
}

export const isMean = (value: Value | undefined): value is Mean =>
  !!value && typeof value === 'object' && 'mean' in value;

/** The mean and its standard deviation, both to the second digit of the latter where that is short. */
export function formatMean({ mean, deviation }: Mean): [string, string] {
  if (deviation === null) return [formatValue(mean), ''];
  if (deviation === 0) return [formatValue(mean), ' (all equal)'];
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(deviation)));
  return decimals <= 5 && Math.abs(mean) + deviation < 1e7
    ? [mean.toFixed(decimals), ` ± ${deviation.toFixed(decimals)}`]
    : [formatValue(mean), ` ± ${formatValue(Number(deviation.toPrecision(2)))}`];
}

export const formatPlan = ({ plan }: RunTable) => plan.charAt(0).toUpperCase() + plan.slice(1);

/** Five digits, or all those before the point, as `format_value` gives in Python. */
export function formatValue(value: Value | undefined): string {
  if (value === null || value === undefined) return '';
  if (isMean(value)) return formatMean(value).join('');
  if (typeof value === 'object') return value.number.replace('Infinity', '∞');
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e7) return value.toExponential(4).replace(/\.?0+e/, 'e');
  return String(size > 99_999 ? Math.round(value) : Number(value.toPrecision(5)));
}

/** To a parameter, null is a value. */
export const formatParam = (value: Value | undefined) =>
  value === null ? 'None' : formatValue(value);

/** A parameter with all its digits. */
export function formatExactly(value: Value | undefined): string {
  if (typeof value !== 'number') return formatParam(value);
  return value && Math.abs(value) < 1e-4 ? value.toExponential() : String(value);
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

/** An estimate, so it has no more digits than it deserves. */
export function formatTimeLeft(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (minutes < 1) return 'under a minute left';
  if (minutes < 90) return `about ${minutes} min left`;
  const hours = Math.round(minutes / 60);
  return hours < 48 ? `about ${hours} h left` : `about ${Math.round(hours / 24)} days left`;
}

const DATE = { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' } as const;
const dates = new Intl.DateTimeFormat(undefined, DATE);
const olderDates = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

export function formatDate(seconds: number): string {
  const date = new Date(seconds * 1000);
  return (date.getFullYear() === new Date().getFullYear() ? dates : olderDates).format(date);
}

export function formatRefreshed(seconds: number | null): string {
  if (seconds === null) return 'Not refreshed yet';
  // With the date, since the page may stay open overnight.
  const parts = { ...DATE, second: '2-digit' } as const;
  return `Refreshed ${new Date(seconds * 1000).toLocaleString(undefined, parts)}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
