/** One metric's chart. */
import type { Config, Layout } from 'plotly.js';
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from './format';
import type { Curve } from './protocol';
import { toTrace } from './traces';

const HEIGHT = 190;
const CONFIG: Partial<Config> & { showSendToCloud: boolean } = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  modeBarButtons: [['zoom2d', 'pan2d', 'autoScale2d', 'toImage']],
};

// It is over a megabyte, so it is fetched only when there is something to draw.
const loadPlotly = async () => (await import('plotly.js-basic-dist-min')).default;

function layout(width: number): Partial<Layout> {
  const axis = { gridcolor: 'rgba(128,128,128,0.2)', zeroline: false, automargin: true };
  return {
    width,
    height: HEIGHT,
    margin: { l: 36, r: 8, t: 22, b: 28 },
    font: { size: 10 },
    xaxis: { ...axis, title: { text: 'step', standoff: 2 } },
    yaxis: { ...axis, exponentformat: 'e' },
    paper_bgcolor: 'transparent',
    plot_bgcolor: 'transparent',
    modebar: { bgcolor: 'transparent', color: '#888', activecolor: '#2196f3' },
    showlegend: false,
    hovermode: 'closest',
    uirevision: 'keep', // the zoom outlasts a Refresh
  };
}

export function Chart({ metric, curves }: { metric: string; curves: Curve[] }) {
  const plot = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [error, setError] = useState('');

  useEffect(() => {
    const element = plot.current as HTMLDivElement;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => {
      observer.disconnect();
      void loadPlotly().then((plotly) => plotly.purge(element));
    };
  }, []);

  useEffect(() => {
    if (!width) return;
    loadPlotly()
      .then(
        (plotly) =>
          plot.current && plotly.react(plot.current, curves.map(toTrace), layout(width), CONFIG),
      )
      .catch((failure) => setError(`The chart could not be drawn: ${messageOf(failure)}`));
  }, [curves, width]);

  return (
    <figure class="expman-chart" aria-label={`Curves of ${metric}`}>
      <figcaption title={metric}>{metric}</figcaption>
      {error && <p class="expman-problem">{error}</p>}
      <div ref={plot} style={{ height: HEIGHT }} />
    </figure>
  );
}
