/** How a sweep went: the best score so far after each trial, and the parameters that decide it. */
import type { Data, Layout, PlotlyHTMLElement } from 'plotly.js';
import { useMemo } from 'preact/hooks';
import { Breakable } from '../controls';
import { formatValue, toNumber } from '../format';
import { LOG_FROM_RATIO, type RunTable, type Scored, type Search } from '../protocol';
import { colorOf, numbersOf } from '../table/sheet';
import { FrontChart } from './FrontChart';
import { AXIS, LAYOUT, Plot } from './Plot';
import { asText } from './traces';

interface Props {
  runs: RunTable[];
  onSelect: (id: string) => void;
}

export function SearchPane({ runs, ...props }: Props) {
  return (
    <div class="expman-charts">
      {runs.map((run) => {
        const { search, front } = run;
        const suffix = runs.length > 1 ? ` in ${run.id}` : '';
        return [
          front && <FrontChart key={`${run.id} front`} {...{ run, front, suffix, ...props }} />,
          search && <BestSoFar key={run.id} {...{ run, search, suffix, ...props }} />,
          search && <Importance key={`${run.id} importance`} {...{ search, suffix }} />,
        ];
      })}
    </div>
  );
}

function BestSoFar(props: Omit<Props, 'runs'> & { run: RunTable; search: Search; suffix: string }) {
  const { run, search, suffix, onSelect } = props;
  const [data, layout] = useMemo(() => {
    const finite = (some: Scored[]) => some.filter(([, score]) => Number.isFinite(toNumber(score)));
    const [points, records] = [finite(search.points), finite(search.records)];
    const scores = [...points, ...records].map(([, score]) => toNumber(score));
    const groups = new Map(run.seeds?.groups.map((group) => [group.number, group]));
    const nameOf = (number: number, group = groups.get(number)) =>
      !search.of_means
        ? `trial ${number}`
        : `mean of trials ${group ? numbersOf(group) : `${number}…`}`;
    const hover = ([number, score, isStopped]: Scored) =>
      asText(`${formatValue(score)}, ${nameOf(number)}${isStopped ? ', stopped early' : ''}`);
    const dots = (some: Scored[], color: string, size: number) => ({
      type: 'scatter',
      mode: 'markers',
      x: some.map(([number]) => number),
      y: some.map(([, score]) => toNumber(score)),
      text: some.map(hover),
      hoverinfo: 'text',
      marker: { color, size, symbol: some.map((point) => (point[2] ? 'circle-open' : 'circle')) },
    });
    const best = dots(records, colorOf(0), 7);
    const line = {
      type: 'scatter',
      mode: 'lines',
      x: [...best.x, points.at(-1)?.[0]],
      y: [...best.y, best.y.at(-1)],
      line: { color: colorOf(0), width: 2, shape: 'hv' },
      hoverinfo: 'skip',
    };
    const least = Math.min(...scores);
    // It spreads out the low scores, so it helps only where those are the good ones.
    const isLog = !search.maximize && least > 0 && Math.max(...scores) / least >= LOG_FROM_RATIO;
    return [
      [dots(points, 'rgba(128,128,128,0.7)', points.length > 200 ? 4 : 6), line, best] as Data[],
      {
        ...LAYOUT,
        xaxis: {
          ...AXIS,
          title: { text: search.of_means ? 'first trial of the setting' : 'trial', standoff: 2 },
          tickformat: 'd',
          ...((points.at(-1)?.[0] ?? 0) < 8 && { dtick: 1 }),
        },
        yaxis: { ...AXIS, type: isLog ? 'log' : 'linear' },
        uirevision: run.id,
      } as Partial<Layout>,
    ];
  }, [search]);
  const listen = (plot: PlotlyHTMLElement) =>
    plot.on('plotly_click', ({ points }) => onSelect(`${run.id}:${points[0]?.x}`));

  const title = `Best ${search.of_means ? 'mean ' : ''}${run.objective_label} so far${suffix}`;
  return (
    <figure class={search.scored ? 'expman-chart' : ''} aria-label={`Best so far${suffix}`}>
      <figcaption title={title}>{title}</figcaption>
      {search.scored ? (
        <>
          <Plot {...{ data, layout }} onReady={listen} />
          <small class="expman-key">
            {search.points.some(([, , isStopped]) => isStopped) && <span>○ stopped early</span>}
            {search.points.length < search.scored && (
              <span>
                {search.points.length.toLocaleString()} of {search.scored.toLocaleString()}{' '}
                {search.of_means ? 'settings' : 'trials'} are plotted
              </span>
            )}
          </small>
        </>
      ) : (
        <p class="expman-quiet">No trial has a score.</p>
      )}
    </figure>
  );
}

const isDoubtful = ({ share, clear }: { share: number; clear: boolean }) =>
  !clear && share >= 0.005;

function Importance({ search: { effects, verdict }, suffix }: { search: Search; suffix: string }) {
  const title = `Parameter importance${suffix}`;
  return (
    <figure class="expman-stack" aria-label={title}>
      <figcaption title={title}>{title}</figcaption>
      <p class="expman-quiet expman-small">
        {verdict}
        {effects.some(isDoubtful) && ' A percentage with a ? may be due to chance.'}
      </p>
      <ul class="expman-effects">
        {effects.map(({ name, share, clear }) => (
          <li key={name} class={clear ? 'expman-clear' : 'expman-quiet'}>
            <span>
              <Breakable name={String(name)} />
            </span>
            <span class="expman-bar">
              <span style={{ width: `${100 * share}%` }} />
            </span>
            <span>
              {Math.round(100 * share)}%{isDoubtful({ share, clear }) && '?'}
            </span>
          </li>
        ))}
      </ul>
    </figure>
  );
}
