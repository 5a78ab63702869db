/** The standing of a run, or of several, with the buttons and the menu that act on all of it. */
import { Feedback, LABELS, type RunAction, useActions } from '../actions';
import { Problems } from '../controls';
import { exportItems } from '../exports';
import { formatPlan, formatRefreshed, formatTimeLeft } from '../format';
import { isLive, type RunTable, type Source } from '../protocol';
import { type Item, useServices } from '../services';
import { countOf, ProgressBar, RunStatus, tally } from '../Status';
import { type Offered, Toolbar } from '../Toolbar';
import type { FormName } from './RunForms';
import { Budget, Lead, Remarks, Verdict } from './Standing';

const HINTS: Partial<Record<RunAction, string>> = {
  download: 'Copy every finished trial’s output and files into the project',
  cleanup: 'Delete the job folder. Files that are not downloaded yet are listed first',
  stop: 'Ask the running trials to end early, and keep their results',
  cancel: 'Kill the running trials, and keep the finished ones',
  resume: 'Run the trials that have no result',
};

interface Props {
  source: Source;
  /** The way back to the list of runs. */
  back?: Offered;
  problems: (string | undefined)[];
  refresh?: Offered;
}

function useHostItems(ids: string[], experiment?: string): Item[] {
  const { newRun, openInTab, openTensorBoard } = useServices();
  const items: (Item | undefined | false)[] = [
    newRun && ['New run…', newRun],
    openInTab && ['Open in a tab', () => openInTab(ids)],
    openTensorBoard && !!experiment && ['TensorBoard', () => openTensorBoard(experiment)],
  ];
  return items.filter((item) => !!item);
}

function progressOf(run: RunTable): string {
  const count = countOf(run);
  const left = isLive(run.status) ? (run.time_left_s ?? null) : null;
  return left === null ? count : `${count}, ${formatTimeLeft(left)}`;
}

export function RunHeader(
  props: Props & { run: RunTable; onChanged: () => void; onForm: (name: FormName) => void },
) {
  const { source, run, back, onChanged, onForm, refresh } = props;
  const actions = useActions(source, run.id, onChanged);
  const canAct = !source.subscribe && !source.readOnly;
  const live = isLive(run.status);
  const { canceled, error, interrupted } = run.counts;
  const best = run.trials.find(({ number }) => number === run.best);
  const hasBest = best?.download === 'available';
  const hasFiles = run.trials.some((trial) => trial.download === 'available');
  const buttons: Partial<Record<RunAction, boolean>> = {
    download: hasFiles && !hasBest,
    stop: live,
    cancel: live && !run.tracked,
    resume: !live && !run.tracked && !!(canceled ?? error ?? interrupted),
    cleanup: !live && !run.cleaned,
  };
  const form = (name: FormName, isPossible = true): Item => [
    `${name}…`,
    isPossible && (() => onForm(name)),
  ];
  const menu: Item[][] = [
    [
      form('Extend', !run.tracked),
      form('Scale', live && !run.tracked),
      form(
        'Rank',
        run.columns.some(({ kind }) => kind === 'metric'),
      ),
      form('Run again', !run.tracked),
      form('Note'),
    ],
    useHostItems([run.id], run.experiment),
    [
      ['Download all', hasFiles && (() => actions.onRun('download'))],
      ...exportItems(source, [run.id], actions),
    ],
    [['Delete', !live && (() => actions.onRun('delete'))]],
  ];
  const press = (action: RunAction) =>
    action === 'resume' && run.failed_by_code
      ? actions.resumeUnfixed(run.failed_by_code)
      : actions.onRun(action);
  const facts = [
    source.subscribe && 'Live: interrupt the kernel to cancel.',
    canAct && `${formatRefreshed(run.refreshed_at)}.`,
    run.cleaned && !run.tracked && !source.readOnly && 'Cleaned up.',
    `${tally(run)}.`,
    run.tracked ? 'Tracked in your own process.' : `${formatPlan(run)}, on ${run.cluster}.`,
    run.sharing && `${run.sharing}.`,
  ]
    .filter(Boolean)
    .join(' ');

  return (
    <header>
      <Toolbar back={back} tools={[refresh]} menu={canAct && menu}>
        <h3 title={run.id}>{run.id}</h3>
      </Toolbar>
      <div class="expman-standing">
        <p class="expman-progress">
          <RunStatus run={run} />{' '}
          <span title={`Trials with a result. ${tally(run)}`}>{progressOf(run)}</span>
          <ProgressBar run={run} />
        </p>
        {!source.readOnly && <Lead run={run} />}
        {!source.readOnly && <Verdict run={run} />}
        {canAct && (
          <div class="expman-buttons">
            {hasBest && (
              <button
                disabled={!!actions.busy}
                onClick={() => actions.onTrial('download', best.number)}
              >
                Download best
              </button>
            )}
            {(Object.keys(buttons) as RunAction[])
              .filter((action) => buttons[action])
              .map((action) => (
                <button
                  key={action}
                  title={HINTS[action]}
                  disabled={!!actions.busy}
                  onClick={() => press(action)}
                >
                  {action === 'download' ? 'Download all' : LABELS[action]}
                </button>
              ))}
          </div>
        )}
        <Budget run={run} />
        <p class="expman-quiet expman-small expman-about" title={facts}>
          {facts}
        </p>
        {run.note && (
          <p class="expman-about" title={run.note}>
            <span class="expman-noted">✎</span> {run.note}
          </p>
        )}
      </div>
      <Feedback actions={actions} />
      <div class="expman-remarks">
        <Problems texts={props.problems} />
        <Remarks run={run} />
      </div>
    </header>
  );
}

export function ComparisonHeader({
  source,
  runs,
  back,
  problems,
  refresh,
}: Props & { runs: RunTable[] }) {
  const actions = useActions(source, '', () => undefined);
  const ids = runs.map(({ id }) => id);
  const menu = [useHostItems(ids), exportItems(source, ids, actions)];
  return (
    <header>
      <Toolbar back={back} tools={[refresh]} menu={!source.readOnly && menu}>
        <h3>Comparing {runs.length} runs</h3>
      </Toolbar>
      <Feedback actions={actions} />
      <div class="expman-remarks expman-compared">
        <Problems texts={problems} />
        {runs.map((run) => (
          <div key={run.id}>
            <div class="expman-standing" title={formatPlan(run)}>
              <p>
                <strong>{run.id}</strong> <RunStatus run={run} />
              </p>
              <Lead run={run} />
              <Verdict run={run} />
              {run.note && <p class="expman-quiet">{run.note}</p>}
            </div>
            <Remarks run={run} />
          </div>
        ))}
      </div>
    </header>
  );
}
