/** One run: its standing, its results table and its curves. */
import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { useActions } from './actions';
import { Chart } from './Chart';
import { Feedback, Problems } from './Feedback';
import { MAX_DRAWN_TRIALS, type Source, type Update } from './protocol';
import { RunHeader } from './RunHeader';
import { Table } from './Table';
import { byMetric } from './traces';
import { TrialPanel } from './TrialPanel';
import { useReply } from './useReply';

const CHARTS_AT_FIRST = 12;

interface Props {
  source: Source;
  id: string;
  /** Raise it to have everything read again. */
  revision: number;
  onChanged: () => void;
  children?: ComponentChildren;
}

export function RunView({ source, id, revision, onChanged, children }: Props) {
  const watched = !!source.subscribe;
  const [pushed, setPushed] = useState<Update | null>(null);
  useEffect(() => source.subscribe?.(setPushed), [source]);
  const [fetched, runError] = useReply(
    () => (watched ? null : source.request('run', { run: id })),
    [source, revision],
  );
  const run = pushed?.run ?? fetched;

  // The user's ticks lie over the trials that are drawn by default.
  const [ticks, setTicks] = useState(new Map<number, boolean>());
  const drawn = useMemo(() => {
    const trials = [...new Set([...(run?.drawn ?? []), ...ticks.keys()])];
    return new Set(trials.filter((trial) => ticks.get(trial) ?? true).slice(0, MAX_DRAWN_TRIALS));
  }, [run, ticks]);
  const [asked, curvesError] = useReply(
    () => (run && !watched ? source.request('curves', { run: id, trials: [...drawn] }) : null),
    [drawn],
  );
  const curves = pushed?.curves ?? asked;
  const charts = useMemo(
    () => [...byMetric(curves?.curves.filter(({ trial }) => drawn.has(trial)) ?? [])],
    [curves, drawn],
  );

  const [chartLimit, setChartLimit] = useState(CHARTS_AT_FIRST);
  const [selected, setSelected] = useState<number | null>(null);
  const actions = useActions(source, id, onChanged);

  if (!run)
    return runError ? <Problems texts={[runError]} /> : <p class="expman-quiet">Opening {id}…</p>;
  const row = selected === null ? undefined : run.trials[selected];
  return (
    <section class="expman-run" aria-label={`Run ${id}`}>
      <RunHeader run={run} actions={actions} watched={watched}>
        {children}
      </RunHeader>
      <Feedback actions={actions} />
      <Problems texts={[runError, curvesError, ...run.problems, curves?.problem, ...run.remarks]} />
      <Table
        run={run}
        drawn={drawn}
        selected={selected}
        onSelect={setSelected}
        onDraw={(trial, on) => setTicks(new Map(ticks).set(trial, on))}
      />
      {row && (
        <TrialPanel
          key={row.number}
          {...{ source, row, revision, actions }}
          run={id}
          onClose={() => setSelected(null)}
        />
      )}
      <div class="expman-charts">
        {charts.slice(0, chartLimit).map(([metric, group]) => (
          <Chart key={metric} metric={metric} curves={group} />
        ))}
      </div>
      {charts.length > chartLimit && (
        <button onClick={() => setChartLimit(chartLimit + CHARTS_AT_FIRST)}>
          Show more of the {charts.length} metrics
        </button>
      )}
    </section>
  );
}
