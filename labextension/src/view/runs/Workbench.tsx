/** One run or several: their standing, their table, and the panes below it. */
import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { Feedback, useActions } from '../actions';
import { CurvesPane } from '../charts/CurvesPane';
import { ParametersPane } from '../charts/ParametersPane';
import { SearchPane } from '../charts/SearchPane';
import { Problems } from '../controls';
import { ExportMenu } from '../exports';
import { formatPlan, formatValue, messageOf } from '../format';
import type { RunTable, Source, Update } from '../protocol';
import { useReply } from '../requests';
import { RunStatus } from '../Status';
import { Results } from '../table/Results';
import { useSelection, useSheet } from '../table/useSheet';
import { Seeds, TrialPanel, useNotes } from '../trial/TrialPanel';
import { DetailsPane, DifferencePane } from './Provenance';
import { RunHeader } from './RunHeader';

interface Props {
  source: Source;
  ids: string[];
  /** Raise it to have everything read again. */
  revision: number;
  onChanged: () => void;
  onChoose: (ids: string[]) => void;
  onTouched?: () => void;
  children?: ComponentChildren;
}

/** A run that cannot be read is left out, with its error. This fails only if all of them do. */
async function readRuns(source: Source, ids: string[]) {
  const replies = await Promise.allSettled(ids.map((run) => source.request('run', { run })));
  const runs = replies.flatMap((reply) => ('value' in reply ? [reply.value] : []));
  const errors = replies.flatMap((reply) => ('reason' in reply ? [messageOf(reply.reason)] : []));
  if (!runs.length) throw new Error([...new Set(errors)].join('\n'));
  return { runs, errors };
}

export function Workbench(props: Props) {
  const { source, ids, revision } = props;
  const [pushed, setPushed] = useState<Update | null>(null);
  useEffect(() => source.subscribe?.(setPushed), [source]);
  const [fetched, error] = useReply(
    () => (source.subscribe ? null : readRuns(source, ids)),
    [source, revision],
  );
  const runs = useMemo(() => (pushed ? [pushed.run] : fetched?.runs), [pushed, fetched]);
  const errors = [error, ...(fetched?.errors ?? [])];
  if (runs) return <Opened {...props} {...{ runs, errors }} pushed={pushed ?? undefined} />;
  return error ? (
    <Problems texts={[error]} />
  ) : (
    <p class="expman-quiet">Opening {ids.join(', ')}…</p>
  );
}

function Opened(props: Props & { runs: RunTable[]; errors: string[]; pushed?: Update }) {
  const { source, runs, onChanged, onChoose, children } = props;
  const ids = runs.map(({ id }) => id);
  const sheet = useSheet(runs);
  const notes = useNotes(source, onChanged);
  const [visited, setVisited] = useState<string[]>([]);
  const first = runs[0] as RunTable;
  const withRun = runs.length > 1;
  const hasCurves = runs.some((run) => run.metrics.length);
  const selection = useSelection(runs, sheet);
  const { row, group, select } = selection;

  // A run that the user has begun to work with does not give way to a newer one.
  const keepShown = () => props.onTouched?.();

  const panes: Record<string, ComponentChildren> = {
    Curves: hasCurves && <CurvesPane {...{ source, sheet }} pushed={props.pushed} />,
    Search: runs.some((run) => run.search) && (
      <SearchPane runs={runs} trials={selection.trials} swept={sheet.swept} onSelect={select} />
    ),
    Parameters: sheet.all.length > 1 &&
      sheet.swept.length > 0 &&
      sheet.columns.some(({ kind }) => kind === 'metric') && (
        <ParametersPane {...{ sheet, withRun }} />
      ),
    Differences: withRun && <DifferencePane {...{ source, runs }} />,
    Details: !withRun && !source.subscribe && !source.readOnly && (
      <DetailsPane source={source} run={first} />
    ),
  };
  const names = Object.keys(panes).filter((name) => panes[name]);
  const current = visited.findLast((name) => names.includes(name)) ?? names[0];

  return (
    <section
      class="expman-run expman-stack"
      aria-label={`Run ${ids.join(', ')}`}
      onPointerDown={keepShown}
      onKeyDown={keepShown}
    >
      {withRun ? (
        <Compared {...{ source, runs }}>{children}</Compared>
      ) : (
        <RunHeader {...{ source, onChanged, onChoose, children }} run={first} />
      )}
      <Problems texts={[...props.errors, ...notes.problems]} />
      <div class="expman-results">
        <Results
          label={`Results of ${ids.join(', ')}`}
          {...{ sheet, hasCurves }}
          selected={(group ?? row)?.id ?? null}
          onSelect={selection.open}
        />
        {row && (
          <TrialPanel
            key={row.id}
            {...{ source, withRun, notes, onChanged }}
            row={{ ...row, color: (group ?? row).color }}
            onClose={() => select(null)}
          >
            {group && <Seeds members={selection.members} selected={row.id} onSelect={select} />}
          </TrialPanel>
        )}
      </div>
      <div class="expman-tabs" role="tablist">
        {names.map((name) => (
          <button
            key={name}
            role="tab"
            aria-selected={name === current}
            onClick={() => setVisited([...visited, current ?? '', name])}
          >
            {name}
          </button>
        ))}
      </div>
      {names.map(
        // A pane that has been seen stays, hidden, so that it keeps its zoom.
        (name) =>
          (name === current || visited.includes(name)) && (
            <div key={name} role="tabpanel" aria-label={name} hidden={name !== current}>
              {panes[name]}
            </div>
          ),
      )}
    </section>
  );
}

function Compared({
  source,
  runs,
  children,
}: {
  source: Source;
  runs: RunTable[];
  children: ComponentChildren;
}) {
  const actions = useActions(source, '', () => undefined);
  return (
    <header class="expman-stack">
      <div class="expman-line">
        <h3>Comparing {runs.length} runs</h3>
        {!source.readOnly && (
          <ExportMenu {...{ source, actions }} runs={runs.map(({ id }) => id)} />
        )}
        {children}
      </div>
      <Feedback actions={actions} />
      {runs.map((run) => (
        <div key={run.id}>
          <p class="expman-standing">
            <span>
              <strong>{run.id}</strong> <RunStatus run={run} />
            </span>
            <span class="expman-quiet">{formatPlan(run)}.</span>
            {run.best !== null && (
              <span>
                <span class="expman-star">★</span> Trial {run.best}: {run.objective_label}{' '}
                {formatValue(run.best_score)}
              </span>
            )}
          </p>
          {run.note && <p>{run.note}</p>}
          <Problems texts={[run.reason, ...run.problems, ...run.remarks]} />
        </div>
      ))}
    </header>
  );
}
