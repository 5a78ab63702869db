/** Two objectives against each other, with the trials that no other beats in both. */
import type { Data, Layout, PlotlyHTMLElement } from 'plotly.js';
import { useMemo } from 'preact/hooks';
import { formatValue, toNumber } from '../format';
import type { Front, RunTable } from '../protocol';
import { colorOf } from '../table/sheet';
import { AXIS, LAYOUT, Plot } from './Plot';
import { asText } from './traces';

interface Props {
  run: RunTable;
  front: Front;
  suffix: string;
  onSelect: (id: string) => void;
}

export function FrontChart({ run, front, suffix, onSelect }: Props) {
  const which = run.seeds ? 'the mean of the seeds of trial' : 'trial';
  const [data, layout] = useMemo(() => {
    const best = new Set(front.best);
    const dots = (isBest: boolean) => {
      const some = front.points
        .filter(([number]) => best.has(number) === isBest)
        .sort((a, b) => toNumber(a[2]) - toNumber(b[2]));
      return {
        type: 'scatter',
        x: some.map(([, , second]) => toNumber(second)),
        y: some.map(([, first]) => toNumber(first)),
        customdata: some.map(([number]) => number),
        text: some.map(([n, a, b]) =>
          asText(`${formatValue(a)} at ${formatValue(b)}, ${which} ${n}`),
        ),
        hoverinfo: 'text',
      };
    };
    const axis = (n: number) => {
      const text = `${front.labels[n]} (${front.maximize[n] ? 'higher' : 'lower'} is better)`;
      return { ...AXIS, title: { text: asText(text), standoff: 4 } };
    };
    const color = colorOf(1);
    return [
      [
        { ...dots(false), mode: 'markers', marker: { color: 'rgba(128,128,128,0.7)', size: 6 } },
        {
          ...dots(true),
          mode: 'lines+markers',
          line: { color, width: 1.5, shape: front.maximize[1] ? 'vh' : 'hv' },
          marker: { color, size: 9, symbol: 'diamond' },
        },
      ] as Data[],
      {
        ...LAYOUT,
        xaxis: axis(1),
        yaxis: axis(0),
        uirevision: String(front.labels),
      } as Partial<Layout>,
    ];
  }, [front]);
  const listen = (plot: PlotlyHTMLElement) =>
    plot.on('plotly_click', ({ points }) => onSelect(`${run.id}:${points[0]?.customdata}`));
  return (
    <figure class="expman-chart" aria-label={`Front${suffix}`}>
      <figcaption>Pareto front{suffix}</figcaption>
      <Plot {...{ data, layout }} onReady={listen} />
      <small class="expman-key expman-sentence">
        ◆ No other {run.seeds ? 'setting has better means, on shared seeds,' : 'trial is better'} in
        both objectives.
      </small>
    </figure>
  );
}
