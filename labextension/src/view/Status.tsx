/** A status, and a run's progress, at a glance. */
import { finished, shareOfTrial, tally } from './progress';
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

export function StatusLabel({ status }: { status: Status }) {
  return (
    <span class={`expman-status expman-${status}`} title={status}>
      <span class="expman-glyph" aria-hidden="true">
        {GLYPHS[status]}
      </span>
      <span class="expman-word">{status}</span>
    </span>
  );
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
    <div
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
    </div>
  );
}
