/** The plotted trials' curves: a chart for each metric, with the objective's first. */
import { useMemo, useState } from 'preact/hooks';
import { Problems } from '../controls';
import type { Axis, Curves, Requests, Source, Update } from '../protocol';
import { useReply } from '../requests';
import { usePreferences } from '../services';
import { useKept } from '../storage';
import { useLit } from '../table/lit';
import { ActiveFilters } from '../table/Results';
import { labelOf, numbersOf, type Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { Chart } from './Chart';
import type { Look } from './look';
import { type Group, groupsOf } from './metricPairs';
import type { Line } from './traces';
import { UsageCharts } from './UsageCharts';

const CHARTS_AT_FIRST = 6;
/** A moving average of fewer points lags so far that it misleads. */
const SMOOTHED_FROM_POINTS = 50;

type Fetched = Curves & { run: string };

export type Controls = ReturnType<typeof useControls>;

/** How all the charts of a run are plotted. */
export function useControls({ runs }: Sheet) {
  const preferences = usePreferences();
  const [axis, setAxis] = useKept('axis', preferences.axis);
  const [logScale, setLogScale] = useKept('log', preferences.logScale);
  const [weight, setWeight] = useKept<number | null>('smoothing', null);
  // Seeds run at different times, so only their steps can be laid over each other.
  const hasBands = runs.some((run) => run.grouped);
  const smoothing = {
    weight: weight ?? preferences.smoothing,
    fromPoints: weight === null ? SMOOTHED_FROM_POINTS : 0,
  };
  const look: Look = { axis: hasBands ? 'step' : axis, logScale, smoothing };
  return { look, hasBands, setAxis, setLogScale, setWeight };
}

interface Props {
  source: Source;
  sheet: Sheet;
  controls: Controls;
  /** What a waiting cell has sent unasked. */
  pushed?: Update;
}

function useGroups({ runs }: Sheet): Group[] {
  return useMemo(() => {
    const objectives = runs.flatMap((run) => [run.objective, run.objectives?.[1]?.metric]);
    const metrics = runs.flatMap((run) => run.metrics);
    const first = objectives.filter((name): name is string => metrics.includes(name ?? ''));
    return groupsOf([...new Set([...first, ...metrics])]);
  }, [runs]);
}

/** The one chart of a narrow screen: the objective's, or else the first. */
export function FirstChart(props: Props) {
  const groups = useGroups(props.sheet);
  const shown = useMemo((): Group[] => {
    const metric = props.sheet.runs[0]?.objective;
    return metric && groups[0]?.members.some((member) => member.metric === metric)
      ? [{ title: metric, members: [{ metric, dash: 'solid' }] }]
      : groups.slice(0, 1);
  }, [groups]);
  const { drawn, all } = props.sheet;
  const remark = drawn.length < all.length ? `${countOf(props.sheet)} plotted` : '';
  return (
    <div class="expman-first-chart">
      <Charts {...props} {...{ shown, remark }} />
    </div>
  );
}

/** How many rows are plotted, such as "20 of 60 trials". */
function countOf({ drawn, all, runs }: Sheet): string {
  const noun = runs.some((run) => run.grouped) ? 'group' : 'trial';
  const some = drawn.length < all.length ? `${drawn.length} of ` : '';
  return `${some}${all.length.toLocaleString()} ${noun}${all.length === 1 ? '' : 's'}`;
}

export function CurvesPane(props: Props & { alone: boolean; onSelect: (row: Row) => void }) {
  const { sheet, controls } = props;
  const { look, hasBands } = controls;
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(CHARTS_AT_FIRST);
  const groups = useGroups(sheet);
  const found = groups.filter(({ members }) =>
    members.some(({ metric }) => metric.toLowerCase().includes(search.toLowerCase())),
  );
  const shown = useMemo(() => found.slice(0, limit), [groups, search, limit]);
  const { weight, fromPoints } = look.smoothing;
  const short = `Until you move the slider, curves with fewer than ${fromPoints} points are not smoothed.`;
  return (
    <div class="expman-stack">
      <div class="expman-stack expman-pinned">
        <div class="expman-buttons expman-tools">
          <select
            aria-label="Horizontal axis"
            value={look.axis}
            disabled={hasBands}
            title={hasBands ? 'Grouped seeds are plotted against the step' : undefined}
            onChange={(event) => controls.setAxis(event.currentTarget.value as Axis)}
          >
            <option>step</option>
            <option value="relative">relative time</option>
            <option value="wall">wall time</option>
          </select>
          <button
            aria-pressed={look.logScale}
            title="Use a logarithmic vertical axis"
            onClick={() => controls.setLogScale(!look.logScale)}
          >
            Log scale
          </button>
          <label class="expman-slider" title={fromPoints ? `Smoothing. ${short}` : 'Smoothing'}>
            <input
              type="range"
              aria-label="Smoothing"
              {...{ min: 0, max: 0.99, step: 0.01, value: weight }}
              onInput={(event) => controls.setWeight(event.currentTarget.valueAsNumber)}
            />
            <small>Smoothing: {fromPoints && weight ? 'auto' : weight}</small>
          </label>
          {groups.length > CHARTS_AT_FIRST && (
            <input
              type="search"
              placeholder="Find a metric"
              aria-label="Find a metric"
              onInput={(event) => setSearch(event.currentTarget.value)}
            />
          )}
        </div>
        <Legend sheet={sheet} onSelect={props.onSelect} />
        {props.alone && <ActiveFilters sheet={sheet} />}
      </div>
      <Charts {...props} shown={shown} />
      {!found.length && <p class="expman-quiet">No metric matches.</p>}
      {found.length > limit && (
        <button onClick={() => setLimit(limit + CHARTS_AT_FIRST)}>
          Show more charts ({found.length - limit} more)
        </button>
      )}
      {!props.source.readOnly && !props.pushed && !hasBands && sheet.drawn.length > 0 && (
        <UsageCharts
          source={props.source}
          lit={sheet.lit}
          inputs={[sheet.runs]}
          drawn={sheet.drawn.map((row) => ({
            row,
            color: sheet.colors.get(row.id) ?? '',
            label: labelOf(row, sheet.swept, sheet.runs.length > 1),
          }))}
        />
      )}
    </div>
  );
}

function Legend({ sheet, onSelect }: { sheet: Sheet; onSelect: (row: Row) => void }) {
  const { drawn, colors, swept, runs, lit } = sheet;
  const litId = useLit(lit);
  const withRun = runs.length > 1;
  return (
    <div class="expman-legend" role="group" aria-label="Legend">
      {drawn.length > 0 && <small>{countOf(sheet)}:</small>}
      {drawn.map((row) => {
        const [name = '', ...settings] = labelOf(row, swept, withRun);
        const isShort = drawn.length <= 8 && settings.join().length <= 28;
        return (
          <button
            key={row.id}
            tabIndex={-1}
            title={[name, ...settings].join('\n')}
            class={row.id === litId ? 'expman-lit' : ''}
            onPointerEnter={() => lit.set(row.id, true)}
            onPointerLeave={() => lit.set(null)}
            onClick={() => (lit.set(null), onSelect(row))}
          >
            <span style={{ background: colors.get(row.id) }} />
            {withRun ? name : numbersOf(row.trial)}
            {isShort && settings.length > 0 && <small>{settings.join(', ')}</small>}
          </button>
        );
      })}
    </div>
  );
}

const metricsOf = (groups: Group[]) =>
  groups.flatMap(({ members }) => members.map(({ metric }) => metric));

function Charts({
  source,
  sheet,
  controls,
  pushed,
  shown,
  remark,
}: Props & { shown: Group[]; remark?: string }) {
  const { runs, lit } = sheet;
  const { look, hasBands } = controls;
  const fetch = (args: Omit<Requests['curves'][0], 'run' | 'trials'>): Promise<Fetched[]> =>
    Promise.all(
      runs.flatMap((run) => {
        const trials = sheet.drawn.filter((row) => row.run === run).map((row) => row.trial.number);
        const about = { run: run.id, trials, ...(run.grouped && { grouped: true }) };
        if (!trials.length || !args.metrics?.length) return [];
        return source
          .request('curves', { ...args, ...about })
          .then((reply) => ({ ...reply, run: run.id }));
      }),
    );
  const drawnIds = sheet.drawn.map((row) => row.id).join('\n');
  const [asked, error] = useReply(
    // While a filter passes nothing, the charts are only hidden, and so keep their zoom.
    () => (pushed || !drawnIds ? null : fetch({ metrics: metricsOf(shown) })),
    [runs, drawnIds, metricsOf(shown).join('\n')],
  );
  const replies = useMemo(
    () =>
      pushed ? [{ ...((hasBands && pushed.bands) || pushed.curves), run: pushed.run.id }] : asked,
    [pushed, pushed && hasBands, asked],
  );

  function linesOf(group: Group, fetched: Fetched[]): Line[] {
    const rows = new Map(sheet.drawn.map((row) => [row.id, row]));
    const lines = fetched.flatMap(({ run, curves }) =>
      curves.flatMap((curve) => {
        const row = rows.get(`${run}:${curve.trial}`);
        const member = group.members.find(({ metric }) => metric === curve.metric);
        if (!row || !member) return [];
        const label = labelOf(row, sheet.swept, runs.length > 1);
        return {
          id: row.id,
          curve,
          label,
          color: sheet.colors.get(row.id) ?? '',
          dash: member.dash,
        };
      }),
    );
    // Later lines cover earlier ones, so the best trial comes last.
    const ranks = new Map(sheet.drawn.map((row, rank) => [row.id, rank]));
    const rank = ({ id }: Line) => ranks.get(id) ?? 0;
    const isDashed = ({ dash }: Line) => Number(dash !== 'solid');
    return lines.sort((a, b) => isDashed(a) - isDashed(b) || rank(b) - rank(a));
  }
  const charts = useMemo(
    () => shown.map((group) => ({ group, lines: linesOf(group, replies ?? []) })),
    [replies, pushed && drawnIds, metricsOf(shown).join('\n')],
  );
  const hasDetail = !pushed && !source.readOnly;
  const detailOf = (group: Group) => async (low: number, high: number) =>
    linesOf(group, await fetch({ metrics: metricsOf([group]), axis: look.axis, low, high }));

  return (
    <>
      <Problems texts={[error, ...(replies ?? []).map((reply) => reply.problem)]} />
      {!sheet.drawn.length && sheet.rows.length > 0 && (
        <p class="expman-quiet">Select a trial’s checkbox in the table to plot it.</p>
      )}
      <div class="expman-charts" hidden={!sheet.drawn.length}>
        {charts
          .filter(({ lines }) => lines.length)
          .map(({ group, lines }) => (
            <Chart
              key={group.title}
              {...{ group, lines, look, lit, remark }}
              detail={hasDetail ? detailOf(group) : undefined}
            />
          ))}
      </div>
    </>
  );
}
