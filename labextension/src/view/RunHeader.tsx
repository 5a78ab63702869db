/** A run's standing, with the buttons that act on all of it. */
import type { ComponentChildren } from 'preact';
import { type Actions, LABELS, type RunAction } from './actions';
import { formatRefreshed, formatValue, tally } from './format';
import { isLive, type RunTable } from './protocol';
import { ProgressBar, StatusLabel } from './Status';

const HINTS: Record<RunAction, string> = {
  download: 'Copy every finished trial’s output and files into the project',
  cleanup: 'Delete the job folder. It first lists what has not been downloaded',
  stop: 'Ask the running trials to end early, keeping their results',
  cancel: 'Kill the running trials, and keep the finished ones',
  resume: 'Run again the trials that have no result',
  delete: 'Delete the run from the project',
};

function offered(run: RunTable): RunAction[] {
  const live = isLive(run.status);
  const { canceled, error, interrupted } = run.counts;
  const actions: Record<RunAction, boolean> = {
    download: run.trials.some((trial) => trial.download === 'available'),
    stop: live,
    cancel: live,
    resume: !live && !!(canceled ?? error ?? interrupted),
    cleanup: !live && !run.cleaned,
    delete: !live,
  };
  return (Object.keys(actions) as RunAction[]).filter((action) => actions[action]);
}

interface Props {
  run: RunTable;
  actions: Actions;
  watched: boolean;
  children?: ComponentChildren;
}

export function RunHeader({ run, actions, watched, children }: Props) {
  const best = run.best === null ? undefined : run.trials[run.best];
  const when = watched ? 'Live: interrupt the kernel to cancel' : formatRefreshed(run.refreshed_at);
  return (
    <header>
      <div class="expman-line">
        <h3 title={run.id}>{run.id}</h3>
        <StatusLabel status={run.status} />
        {children}
      </div>
      <ProgressBar run={run} />
      <p class="expman-quiet">
        {run.plan}, on {run.cluster}.
        <br />
        {tally(run)}.
        <br />
        {when}.{run.cleaned && ' Cleaned up.'}
      </p>
      {run.note && <p>{run.note}</p>}
      {run.reason && (
        <p class={isLive(run.status) ? 'expman-notice' : 'expman-problem'}>{run.reason}</p>
      )}
      {best && (
        <p class="expman-line">
          <span>
            <span class="expman-star">★</span> Trial {best.number}: {run.objective}{' '}
            {formatValue(run.best_score)}
          </span>
          {best.download === 'available' && !watched && (
            <button
              disabled={!!actions.busy}
              onClick={() => actions.onTrial('download', best.number)}
            >
              Download best
            </button>
          )}
        </p>
      )}
      {!watched && (
        <div class="expman-buttons">
          {offered(run).map((action) => (
            <button
              key={action}
              title={HINTS[action]}
              disabled={!!actions.busy}
              onClick={() => actions.onRun(action)}
            >
              {action === 'download' ? 'Download all' : LABELS[action]}
            </button>
          ))}
        </div>
      )}
    </header>
  );
}
