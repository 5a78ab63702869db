/** A status, and how far a run has come. */
import type { RunHeading, Status } from './protocol';

const GLYPHS: Record<Status, string> = {
  queued: '○',
  running: '▶',
  complete: '✓',
  stopped: '■',
  canceled: '⊘',
  error: '✕',
  interrupted: '!',
  discarded: '–',
};

export function StatusLabel({ status, words = status }: { status: Status; words?: string }) {
  return (
    <span class={`expman-status expman-${status}`} title={words}>
      <span class="expman-glyph" aria-hidden="true">
        {GLYPHS[status]}
      </span>
      <span class="expman-word">{words}</span>
    </span>
  );
}

/** How many trials of a run failed or were canceled. */
function lacking(run: RunHeading): number {
  return failed(run) + (run.counts.canceled ?? 0);
}

/** A run is complete when no trial is left to run. It gets the green mark only if none lacks a result. */
export function standingOf(run: RunHeading, brief: boolean): { status: Status; words: string } {
  if (run.status !== 'complete' || !lacking(run)) return { status: run.status, words: run.status };
  const hasNone = lacking(run) === finished(run);
  const look = hasNone ? 'error' : 'interrupted';
  const words = `ended, ${hasNone ? 'no result' : `${lacking(run).toLocaleString()} without a result`}`;
  const short = hasNone ? 'no result' : 'partial';
  return { status: look, words: brief ? short : words };
}

export function RunStatus({ run, brief = false }: { run: RunHeading; brief?: boolean }) {
  return <StatusLabel {...standingOf(run, brief)} />;
}

export const failed = ({ counts }: RunHeading) => (counts.error ?? 0) + (counts.interrupted ?? 0);

/** How many trials have a result, of how many. The list and the header both show this. */
export function countOf({ counts, size, time_limit }: RunHeading): string {
  const count = ((counts.complete ?? 0) + (counts.stopped ?? 0)).toLocaleString();
  return time_limit?.alone ? `${count} done` : `${count}/${size.toLocaleString()}`;
}

const BAR_ORDER: Status[] = [
  'complete',
  'stopped',
  'error',
  'interrupted',
  'canceled',
  'discarded',
  'running',
];

export function ProgressBar({ run }: { run: RunHeading }) {
  return (
    <span
      class="expman-bar"
      role="progressbar"
      aria-label={`Trials of ${run.id}`}
      aria-valuenow={Math.round(100 * finished(run) * shareOfTrial(run))}
      aria-valuetext={tally(run)}
    >
      {BAR_ORDER.map((status) => (
        <span
          key={status}
          class={`expman-${status}`}
          style={{ width: `${100 * (run.counts[status] ?? 0) * shareOfTrial(run)}%` }}
        />
      ))}
    </span>
  );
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
