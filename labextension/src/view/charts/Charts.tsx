/** Fetches the curves of some metrics, and lays them out in charts. */
import { useMemo, useRef } from 'preact/hooks';
import { Problems } from '../controls';
import type { Curve, Curves, Requests, Source, Update } from '../protocol';
import { useReply } from '../requests';
import { labelOf } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { Chart } from './Chart';
import { bySteps, type Group, metricsOf, split } from './metricPairs';
import type { Line } from './traces';
import type { Controls } from './useControls';

export interface ChartsProps {
  source: Source;
  sheet: Sheet;
  controls: Controls;
  /** What a waiting cell has sent unasked. */
  pushed?: Update;
}

type Asked = Omit<Requests['curves'][0], 'run' | 'trials'>;

/** Each run's reply, and the metric that they are along, if any. */
interface Fetched {
  x?: string;
  replies: (Curves & { run: string })[];
}

async function fetchCurves(source: Source, { runs, drawn }: Sheet, args: Asked): Promise<Fetched> {
  const replies = runs.flatMap((run) => {
    const trials = drawn.filter((row) => row.run === run).map((row) => row.trial.number);
    const about = { run: run.id, trials, ...(run.grouped && { grouped: true }) };
    if (!trials.length || !args.metrics?.length) return [];
    return source
      .request('curves', { ...args, ...about })
      .then((reply) => ({ ...reply, run: run.id }));
  });
  return { x: args.x ?? undefined, replies: await Promise.all(replies) };
}

function useCurves({ source, sheet, controls, pushed }: ChartsProps, metrics: string[]) {
  const { hasBands, look } = controls;
  const { x } = look;
  const drawnIds = sheet.drawn.map((row) => row.id).join('\n');
  // A waiting cell sends its curves by step. Others are asked for, and no faster than they come.
  const pace = useRef({ waiting: 0, runs: sheet.runs }).current;
  if (!pushed || !pace.waiting) pace.runs = sheet.runs;
  const [asked, error] = useReply(() => {
    // While a filter passes nothing, the charts are only hidden, and so keep their zoom.
    if ((pushed && !x) || !drawnIds) return null;
    pace.waiting++;
    return fetchCurves(source, sheet, { metrics, x }).finally(() => pace.waiting--);
  }, [pace.runs, drawnIds, metrics.join('\n'), x]);
  const sent = useMemo(
    (): Fetched | undefined =>
      pushed && {
        replies: [{ ...((hasBands && pushed.bands) || pushed.curves), run: pushed.run.id }],
      },
    [pushed, hasBands, drawnIds],
  );
  return [sent && !(x && asked?.x === x) ? sent : asked, error] as const;
}

function linesOf(sheet: Sheet, group: Group, { replies }: Fetched): Line[] {
  const rows = new Map(sheet.drawn.map((row) => [row.id, row]));
  const lines = replies.flatMap(({ run, curves }) =>
    curves.flatMap((curve) => {
      const row = rows.get(`${run}:${curve.trial}`);
      const member = group.members.find(({ metric }) => metric === curve.metric);
      if (!row || !member) return [];
      const label = labelOf(row, sheet.swept, sheet.runs.length > 1);
      return { id: row.id, curve, label, color: sheet.colors.get(row.id) ?? '', dash: member.dash };
    }),
  );
  // Later lines cover earlier ones, so the best trial comes last.
  const ranks = new Map(sheet.drawn.map((row, rank) => [row.id, rank]));
  const rank = ({ id }: Line) => ranks.get(id) ?? 0;
  const isDashed = ({ dash }: Line) => Number(dash !== 'solid');
  return lines.sort((a, b) => isDashed(a) - isDashed(b) || rank(b) - rank(a));
}

function byRow(lines: Line[]): Curve[][] {
  const rows = new Map<string, Curve[]>();
  for (const { id, curve } of lines) rows.set(id, [...(rows.get(id) ?? []), curve]);
  return [...rows.values()];
}

export function Charts(
  props: ChartsProps & { shown: Group[]; remark?: string; onlyOne?: boolean },
) {
  const { source, sheet, controls, pushed, shown, remark, onlyOne } = props;
  const { splits, setSplits } = controls;
  const [fetched, error] = useCurves(props, metricsOf(shown));
  // Until the curves along another metric have come, the axis keeps its name.
  const look = { ...controls.look, x: fetched?.x, ...(fetched?.x && { axis: 'step' as const }) };
  const isByStep = look.axis === 'step' && !look.x;

  const charts = useMemo(() => {
    const hasObjective = (part: Group) =>
      Number(metricsOf([part]).includes(sheet.runs[0]?.objective ?? ''));
    return (fetched ? shown : []).flatMap((whole) => {
      const lines = (part: Group) => linesOf(sheet, part, fetched as Fetched);
      const canShare =
        isByStep && whole.members.length > 1 ? bySteps(whole, byRow(lines(whole))) : [whole];
      const isSplit = splits.includes(whole.title) && canShare.length < whole.members.length;
      return (isSplit ? split(whole) : canShare)
        .sort((a, b) => hasObjective(b) - hasObjective(a))
        .map((group) => ({ group, whole, isSplit, lines: lines(group) }))
        .filter(({ lines }) => lines.length);
    });
  }, [fetched, metricsOf(shown).join('\n'), splits, isByStep]);
  const hasDetail = !pushed && !source.readOnly;
  const detailOf = (group: Group) => async (low: number, high: number) => {
    const args = { metrics: metricsOf([group]), x: look.x, axis: look.axis, low, high };
    return linesOf(sheet, group, await fetchCurves(source, sheet, args));
  };

  function sharing({ group, whole, isSplit }: (typeof charts)[number]) {
    const names = metricsOf([whole]).join(', ');
    if (onlyOne || whole.members.length === 1) return null;
    if (isSplit || group.members.length > 1)
      return (
        <button
          title={isSplit ? `Put ${names} in one chart` : 'Give each metric its own chart'}
          onClick={() =>
            setSplits(
              isSplit ? splits.filter((one) => one !== whole.title) : [...splits, whole.title],
            )
          }
        >
          {isSplit ? 'Join' : 'Split'}
        </button>
      );
    return (
      <button
        disabled
        title={`The steps of ${names} count different things. To have them in one chart, choose another horizontal axis.`}
      >
        Join
      </button>
    );
  }

  return (
    <>
      <Problems texts={[error, ...(fetched?.replies ?? []).map((reply) => reply.problem)]} />
      {!sheet.drawn.length && sheet.rows.length > 0 && (
        <p class="expman-quiet">Select a trial’s checkbox in the table to plot it.</p>
      )}
      <div class="expman-charts" hidden={!sheet.drawn.length}>
        {charts.slice(0, onlyOne ? 1 : undefined).map((chart) => (
          <Chart
            key={chart.group.title}
            {...{ look, remark, group: chart.group, lines: chart.lines, lit: sheet.lit }}
            detail={hasDetail ? detailOf(chart.group) : undefined}
          >
            {sharing(chart)}
          </Chart>
        ))}
      </div>
    </>
  );
}
