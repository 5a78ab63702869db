/** One run or several: their standing, table and panes. Side by side, or else one screen at a time. */
import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Feedback, useActions } from '../actions';
import { CurvesPane, FirstChart } from '../charts/CurvesPane';
import { ParametersPane } from '../charts/ParametersPane';
import { SearchPane } from '../charts/SearchPane';
import { useControls } from '../charts/useControls';
import { Problems } from '../controls';
import { messageOf } from '../format';
import { Divider, Panel, Tabs, useIsWide } from '../layout';
import { hasPictures, PicturesPane } from '../pictures/PicturesPane';
import type { Order, RunTable, Source, Update } from '../protocol';
import { useReply } from '../requests';
import { Scope, useKept } from '../storage';
import { Results } from '../table/Results';
import type { Row } from '../table/sheet';
import { useSelection, useSheet } from '../table/useSheet';
import { isInToolbar, type Offered, Toolbar } from '../Toolbar';
import { useNotes } from '../trial/notes';
import { Seeds, TrialPanel } from '../trial/TrialPanel';
import { DetailsPane, DifferencePane } from './Provenance';
import { type FormName, RunForm } from './RunForms';
import { ComparisonHeader, RunHeader } from './RunHeader';

const WIDE_FROM_PX = 600;

interface Props {
  source: Source;
  ids: string[];
  /** Raise it to have everything read again. */
  revision: number;
  problems?: string[];
  /** The way back to the list of runs. */
  back?: Offered;
  refresh?: Offered;
  onChanged: () => void;
  onChoose: (ids: string[]) => void;
  onTouched?: () => void;
}

/** A run that cannot be read is left out, with its error. This fails only if all of them do. */
async function readRuns(source: Source, ids: string[]) {
  const replies = await Promise.allSettled(ids.map((run) => source.request('run', { run })));
  const runs = replies.flatMap((reply) => ('value' in reply ? [reply.value] : []));
  const errors = replies.flatMap((reply) => ('reason' in reply ? [messageOf(reply.reason)] : []));
  if (!runs.length) throw new Error([...new Set(errors)].join('\n'));
  if (runs.length === 1) return { runs, errors };
  try {
    const order = await source.request('order', { runs: runs.map(({ id }) => id) });
    return { runs, errors, order: order.trials.length ? order : undefined };
  } catch (failure) {
    return { runs, errors: [...errors, messageOf(failure)] };
  }
}

export function Workbench(props: Props) {
  const { source, ids, revision } = props;
  const root = useRef<HTMLElement>(null);
  const isWide = useIsWide(root, WIDE_FROM_PX);
  const [pushed, setPushed] = useState<Update>();
  useEffect(() => source.subscribe?.(setPushed), [source]);
  const [fetched, error] = useReply(
    () => (source.subscribe ? null : readRuns(source, ids)),
    [source, revision],
  );
  const runs = useMemo(() => (pushed ? [pushed.run] : fetched?.runs), [pushed, fetched]);
  const problems = [...(props.problems ?? []), error, ...(fetched?.errors ?? [])];
  const isKept = !source.readOnly && !source.subscribe;
  // A run that the user has begun to work with does not give way to a newer one.
  // Pressing Refresh is how a newer run is found, so the toolbar does not count.
  const keepShown = ({ target }: Event) => isInToolbar(target as Element) || props.onTouched?.();
  return (
    <section
      ref={root}
      class={`expman-run ${isWide ? 'expman-wide' : 'expman-narrow'}`}
      aria-label={`Run ${ids.join(', ')}`}
      onPointerDown={keepShown}
      onKeyDown={keepShown}
    >
      {runs && isWide !== null ? (
        <Scope.Provider value={isKept ? runs.map(({ uid }) => uid).join() : null}>
          <Opened {...props} {...{ runs, problems, pushed, isWide }} order={fetched?.order} />
        </Scope.Provider>
      ) : (
        <header>
          <Toolbar back={props.back} tools={[props.refresh]}>
            <p class="expman-quiet expman-name">
              {error ? ids.join(', ') : `Opening ${ids.join(', ')}…`}
            </p>
          </Toolbar>
          <Problems texts={problems} />
        </header>
      )}
    </section>
  );
}

function Opened(
  props: Props & { runs: RunTable[]; order?: Order; pushed?: Update; isWide: boolean },
) {
  const { source, runs, pushed, isWide, back, onChanged, onChoose, refresh } = props;
  const sheet = useSheet(runs, props.order);
  const controls = useControls(sheet, source);
  const notes = useNotes(source, runs, onChanged);
  const selection = useSelection(runs, sheet);
  const first = runs[0] as RunTable;
  const outcomes = useActions(source, first.id, onChanged);
  const [form, setForm] = useState<FormName | null>(null);
  const [share, setShare] = useKept('share', 42);
  const withRun = runs.length > 1;
  const hasCurves = runs.some((run) => run.metrics.length);
  const withPictures = useMemo(() => hasPictures(runs), [runs]);
  const { row, group } = selection;
  const select = (id: string | null) => (setForm(null), selection.select(id));
  const open = (chosen: Row) => select(selection.firstOf(chosen));
  const charts = { source, sheet, controls, pushed };
  const problems = [...(props.problems ?? []), ...notes.problems];
  const isCovered = !isWide && !!(form ?? row);
  // A trial that covers the header takes these over.
  const above = isCovered && !form ? { problems: [] } : { problems, refresh };

  const table = (
    <Results
      label={`Results of ${runs.map(({ id }) => id).join(', ')}`}
      isNarrow={!isWide}
      sheet={sheet}
      hasCurves={hasCurves || withPictures}
      selected={(group ?? row)?.id ?? null}
      onSelect={open}
    />
  );
  const panes: Record<string, ComponentChildren> = {
    Trials: !isWide && [hasCurves && <FirstChart key="chart" {...charts} />, table],
    Charts: hasCurves && <CurvesPane {...charts} alone={!isWide} onSelect={open} />,
    Pictures: withPictures && (
      <PicturesPane
        {...{ source, sheet }}
        trials={selection.trials}
        alone={!isWide}
        onSelect={select}
      />
    ),
    Search: runs.some((run) => run.search ?? run.front) && (
      <SearchPane runs={runs} onSelect={select} />
    ),
    Parameters: sheet.all.length > 1 &&
      sheet.swept.length > 0 &&
      sheet.columns.some(({ kind }) => kind === 'metric') && (
        <ParametersPane {...{ sheet, withRun }} alone={!isWide} />
      ),
    Differences: withRun && <DifferencePane {...{ source, runs }} />,
    Details: !withRun && !source.subscribe && !source.readOnly && (
      <DetailsPane source={source} run={first} />
    ),
  };

  return (
    <>
      <div class="expman-top" hidden={isCovered}>
        {withRun ? (
          <ComparisonHeader {...{ source, runs, back, ...above }} />
        ) : (
          <RunHeader {...{ source, back, onChanged, ...above }} run={first} onForm={setForm} />
        )}
        <Feedback actions={outcomes} />
      </div>
      <div class="expman-middle" hidden={isCovered} style={{ '--expman-share': `${share}%` }}>
        {isWide && table}
        {isWide && <Divider share={share} onMove={setShare} />}
        <Panes panes={panes} />
      </div>
      {form ? (
        <Panel key={form} label={form} back={!isWide && first.id} onClose={() => setForm(null)}>
          <RunForm
            {...{ source, notes }}
            name={form}
            run={first}
            onClose={() => setForm(null)}
            onDone={(message, id) => {
              setForm(null);
              outcomes.tell(message);
              onChanged();
              if (id) onChoose([id]);
            }}
          />
        </Panel>
      ) : (
        row && (
          <TrialPanel
            key={row.id}
            {...{ source, row, withRun, notes, onChanged }}
            color={sheet.colors.get((group ?? row).id)}
            lit={sheet.lit}
            back={!isWide && 'Trials'}
            refresh={isCovered && refresh}
            problems={isCovered ? problems : []}
            onClose={() => select(null)}
          >
            {group && <Seeds members={selection.members} selected={row.id} onSelect={select} />}
          </TrialPanel>
        )
      )}
    </>
  );
}

function Panes({ panes }: { panes: Record<string, ComponentChildren> }) {
  const [visited, setVisited] = useState<string[]>([]);
  const names = Object.keys(panes).filter((name) => panes[name]);
  const current = visited.findLast((name) => names.includes(name)) ?? names[0];
  const onChoose = (name: string) =>
    setVisited(
      [...new Set([...visited, current ?? ''])].filter((other) => other !== name).concat(name),
    );
  return (
    <div class="expman-panes">
      <Tabs {...{ names, current, onChoose }} />
      {names.map(
        // A pane that has been seen stays, hidden, so that it keeps its zoom.
        (name) =>
          (name === current || visited.includes(name)) && (
            <div key={name} role="tabpanel" aria-label={name} hidden={name !== current}>
              {panes[name]}
            </div>
          ),
      )}
    </div>
  );
}
