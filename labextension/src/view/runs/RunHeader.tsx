/** A run's standing, with the buttons that act on all of it. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Feedback, LABELS, type RunAction, useActions } from '../actions';
import { Problems } from '../controls';
import { ExportMenu } from '../exports';
import { formatDuration, formatPlan, formatRefreshed, formatValue } from '../format';
import { isLive, type RunTable, type Source } from '../protocol';
import { useServices } from '../services';
import { ProgressBar, RunStatus, tally } from '../Status';
import { RunAgain } from './RunAgain';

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
  source: Source;
  run: RunTable;
  onChanged: () => void;
  /** Show these runs instead. */
  onChoose: (ids: string[]) => void;
  children?: ComponentChildren;
}

export function RunHeader({ source, run, onChanged, onChoose, children }: Props) {
  const actions = useActions(source, run.id, onChanged);
  const [repeating, setRepeating] = useState(false);
  const { notify } = useServices();
  const canAct = !source.subscribe && !source.readOnly;
  const best = run.trials.find(({ number }) => number === run.best);
  const when = source.subscribe
    ? 'Live: interrupt the kernel to cancel'
    : formatRefreshed(run.refreshed_at);
  return (
    <header class="expman-stack">
      <div class="expman-line">
        <h3 title={run.id}>{run.id}</h3>
        <RunStatus run={run} />
        {children}
      </div>
      <ProgressBar run={run} />
      <p class="expman-quiet expman-standing">
        <span>
          {formatPlan(run)}, on {run.cluster}.
        </span>
        <span>{tally(run)}.</span>
        {run.time_limit && <span>{formatDuration(run.time_limit.spent_s)} used.</span>}
        {!source.readOnly && (
          <span>
            {when}.{run.cleaned && ' Cleaned up.'}
          </span>
        )}
      </p>
      {run.note && <p>{run.note}</p>}
      {run.reason && (
        <p class={isLive(run.status) ? 'expman-notice' : 'expman-problem'}>{run.reason}</p>
      )}
      {best && !source.readOnly && (
        <p class="expman-line expman-best">
          <span>
            <span class="expman-star">★</span> Trial {best.number}: {run.objective_label}{' '}
            {formatValue(run.best_score)}
          </span>
          {best.download === 'available' && canAct && (
            <button
              disabled={!!actions.busy}
              onClick={() => actions.onTrial('download', best.number)}
            >
              Download best
            </button>
          )}
        </p>
      )}
      {canAct && (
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
          <button
            aria-pressed={repeating}
            title="Submit its frozen function with other parameters"
            onClick={() => setRepeating(!repeating)}
          >
            Run again
          </button>
          <ExportMenu source={source} runs={[run.id]} actions={actions} />
        </div>
      )}
      {repeating && (
        <RunAgain
          source={source}
          run={run.id}
          onClose={() => setRepeating(false)}
          onSubmitted={(id, message) => (notify?.(message), onChanged(), onChoose([id]))}
        />
      )}
      <Feedback actions={actions} />
      <Problems texts={[...run.problems, ...run.remarks]} />
    </header>
  );
}
