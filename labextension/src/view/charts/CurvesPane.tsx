/** The drawn trials' curves, a chart for each metric. */
import { useMemo, useState } from 'preact/hooks';
import { Problems } from '../controls';
import type { Axis, Curves, Requests, Source, Update } from '../protocol';
import { useReply } from '../requests';
import { usePreferences } from '../services';
import { labelOf } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { Chart, type Look } from './Chart';
import { type Group, groupsOf } from './metricPairs';
import type { Line } from './traces';

const CHARTS_AT_FIRST = 8;

type Fetched = Curves & { run: string };

interface Props {
  source: Source;
  sheet: Sheet;
  /** What a waiting cell has sent unasked. */
  pushed?: Update;
}

export function CurvesPane({ source, sheet, pushed }: Props) {
  const { runs } = sheet;
  const { axis, smoothing, logScale } = usePreferences();
  const [chosen, setLook] = useState<Look>({ axis, smoothing, logScale });
  // Seeds run at different times, so only their steps can be laid over each other.
  const hasBands = runs.some((run) => run.grouped);
  const look: Look = hasBands ? { ...chosen, axis: 'step' } : chosen;
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(CHARTS_AT_FIRST);
  const groups = useMemo(() => groupsOf([...new Set(runs.flatMap((run) => run.metrics))]), [runs]);
  const found = groups.filter(({ members }) =>
    members.some(({ metric }) => metric.toLowerCase().includes(search.toLowerCase())),
  );
  const shown = found.slice(0, limit);
  const metricsOf = (some: Group[]) =>
    some.flatMap(({ members }) => members.map(({ metric }) => metric));

  const fetch = (args: Omit<Requests['curves'][0], 'run' | 'trials'>): Promise<Fetched[]> =>
    Promise.all(
      runs.flatMap((run) => {
        const trials = sheet.drawn.filter((row) => row.run === run).map((row) => row.trial.number);
        return trials.length && args.metrics?.length
          ? [
              source
                .request('curves', {
                  ...args,
                  run: run.id,
                  trials,
                  ...(run.grouped && { grouped: true }),
                })
                .then((reply) => ({ ...reply, run: run.id })),
            ]
          : [];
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
    return fetched.flatMap(({ run, curves }) =>
      curves.flatMap((curve) => {
        const row = rows.get(`${run}:${curve.trial}`);
        const member = group.members.find(({ metric }) => metric === curve.metric);
        return row && member
          ? [
              {
                curve,
                label: labelOf(row, sheet.swept, runs.length > 1),
                color: row.color,
                dash: member.dash,
              },
            ]
          : [];
      }),
    );
  }
  const charts = useMemo(
    () => shown.map((group) => ({ group, lines: linesOf(group, replies ?? []) })),
    [replies, pushed && drawnIds, search, limit],
  );

  return (
    <div class="expman-stack">
      <div class="expman-buttons">
        <select
          aria-label="Horizontal axis"
          value={look.axis}
          disabled={hasBands}
          title={hasBands ? 'Grouped seeds are drawn against the step' : undefined}
          onChange={(event) => setLook({ ...chosen, axis: event.currentTarget.value as Axis })}
        >
          <option>step</option>
          <option>relative</option>
          <option>wall</option>
        </select>
        <button
          aria-pressed={look.logScale}
          title="A logarithmic vertical axis"
          onClick={() => setLook({ ...chosen, logScale: !look.logScale })}
        >
          Log
        </button>
        <label class="expman-slider" title="Smoothing">
          <input
            type="range"
            aria-label="Smoothing"
            min={0}
            max={0.99}
            step={0.01}
            value={look.smoothing}
            onInput={(event) =>
              setLook({ ...chosen, smoothing: event.currentTarget.valueAsNumber })
            }
          />
          <small>smooth {look.smoothing}</small>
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
      <Problems texts={[error, ...(replies ?? []).map((reply) => reply.problem)]} />
      {!sheet.drawn.length && sheet.rows.length > 0 && (
        <p class="expman-quiet">Tick a trial in the table to draw it.</p>
      )}
      <div class="expman-charts" hidden={!sheet.drawn.length}>
        {charts
          .filter(({ lines }) => lines.length)
          .map(({ group, lines }) => (
            <Chart
              key={group.title}
              {...{ group, lines, look }}
              detail={
                pushed || source.readOnly
                  ? undefined
                  : async (low, high) =>
                      linesOf(
                        group,
                        await fetch({ metrics: metricsOf([group]), axis: look.axis, low, high }),
                      )
              }
            />
          ))}
      </div>
      {found.length > limit && (
        <button onClick={() => setLimit(limit + CHARTS_AT_FIRST)}>
          Show more of the {found.length} charts
        </button>
      )}
    </div>
  );
}
