/** The plotted trials' curves: a chart for each metric, with the objective's first. */
import { useMemo, useState } from 'preact/hooks';
import { onOneLine } from '../legends';
import type { Axis } from '../protocol';
import { ActiveFilters } from '../table/Results';
import { labelOf, numbersOf, type Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { Charts, type ChartsProps as Props } from './Charts';
import { Legend } from './Legend';
import { type Group, groupsOf, split } from './metricPairs';
import { UsageCharts } from './UsageCharts';
import type { Controls } from './useControls';

const CHARTS_AT_FIRST = 6;
const NAMED_IN_LEGEND = 8; // with more rows, it has only their numbers
const [ENTRY_ROOM, LEGEND_ROOM] = [32, 70]; // characters of settings, in a sidebar
/** In the list of axes, it sets a metric apart from the step and the times. */
const METRIC = 'metric ';

/** A metric against itself says nothing, so the horizontal axis has no chart. */
function useGroups({ sheet: { runs }, controls: { look } }: Props): Group[] {
  return useMemo(() => {
    const objectives = runs.flatMap((run) => [run.objective, run.objectives?.[1]?.metric]);
    const metrics = runs.flatMap((run) => run.metrics).filter((metric) => metric !== look.x);
    const first = objectives.filter((name): name is string => metrics.includes(name ?? ''));
    return groupsOf([...new Set([...first, ...metrics])]);
  }, [runs, look.x]);
}

/** The one chart of a narrow screen: the objective's, or else the first. */
export function FirstChart(props: Props) {
  const groups = useGroups(props);
  const shown = useMemo(() => {
    const first = groups.slice(0, 1);
    const own = first
      .flatMap(split)
      .filter(({ title }) => title === props.sheet.runs[0]?.objective);
    return own.length ? own : first;
  }, [groups]);
  const { drawn, all } = props.sheet;
  const remark = drawn.length < all.length ? `${countOf(props.sheet)} plotted` : '';
  return (
    <div class="expman-first-chart">
      <Charts {...props} {...{ shown, remark }} onlyOne />
    </div>
  );
}

/** How many rows are plotted, such as "20 of 60 trials". */
function countOf({ drawn, all, runs }: Sheet): string {
  const noun = runs.some((run) => run.grouped) ? 'group' : 'trial';
  const some = drawn.length < all.length ? `${drawn.length} of ` : '';
  return `${some}${all.length.toLocaleString()} ${noun}${all.length === 1 ? '' : 's'}`;
}

function AxisChoice({
  controls: { look, hasBands, axisMetrics, setAxis },
}: {
  controls: Controls;
}) {
  return (
    <select
      class="expman-axis"
      aria-label="Horizontal axis"
      title={
        hasBands
          ? 'Horizontal axis. Seeds run at different times, so a group has no time axis.'
          : 'Horizontal axis'
      }
      value={look.x ? METRIC + look.x : look.axis}
      onChange={({ currentTarget: { value } }) =>
        value.startsWith(METRIC)
          ? setAxis('step', value.slice(METRIC.length))
          : setAxis(value as Axis)
      }
    >
      <option>step</option>
      <option value="relative" disabled={hasBands}>
        relative time
      </option>
      <option value="wall" disabled={hasBands}>
        wall time
      </option>
      {axisMetrics.length > 0 && (
        <optgroup label="A metric">
          {axisMetrics.map((metric) => (
            <option key={metric} value={METRIC + metric}>
              {metric}
            </option>
          ))}
        </optgroup>
      )}
    </select>
  );
}

type PaneProps = Props & { alone: boolean; onSelect: (row: Row) => void };

export function CurvesPane(props: PaneProps) {
  const { sheet, controls } = props;
  const { look, hasBands } = controls;
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(CHARTS_AT_FIRST);
  const groups = useGroups(props);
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
          <AxisChoice controls={controls} />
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
        <PaneLegend {...props} />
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

function PaneLegend({ sheet, alone, onSelect }: PaneProps) {
  const { drawn, colors, swept, runs, lit } = sheet;
  const entries = useMemo(() => {
    const labels = drawn.map((row) => labelOf(row, swept, runs.length > 1));
    const few = drawn.length <= NAMED_IN_LEGEND ? labels : [];
    const lines = onOneLine(
      few.map((label) => label.slice(1)),
      ENTRY_ROOM,
    );
    const settings = lines.join().length <= LEGEND_ROOM * (alone ? 1 : 3) ? lines : [];
    return drawn.map(({ id, trial }, n) => {
      const label = labels[n] ?? [];
      const name = runs.length > 1 ? (label[0] ?? '') : numbersOf(trial);
      return { id, label, color: colors.get(id), shown: [name, ...settings.slice(n, n + 1)] };
    });
  }, [drawn, swept, alone]);
  return (
    <Legend
      {...{ entries, lit }}
      onSelect={(id) => onSelect(drawn.find((row) => row.id === id) as Row)}
    >
      {drawn.length > 0 && <small>{countOf(sheet)}:</small>}
    </Legend>
  );
}
