/** A Plotly figure that fills its box. */
import type { Config, Data, Layout, PlotlyHTMLElement } from 'plotly.js';
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../format';
import { useSize } from '../layout';

const CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  showTips: false,
  doubleClick: 'autosize',
} as Partial<Config>;

// It is over a megabyte, so it is fetched only when the view is opened.
export const loadPlotly = async () => (await import('plotly.js-basic-dist-min')).default;

// With all that a trial's own figure may use, it takes twice as long to start.
const loadWholePlotly = async () => (await import('plotly.js-cartesian-dist-min')).default;

/** Between an axis and its numbers, in pixels. */
export const LABEL_GAP = 3;

export const AXIS = {
  gridcolor: 'rgba(128,128,128,0.2)',
  zeroline: false,
  automargin: true,
  ticklabelstandoff: LABEL_GAP,
  exponentformat: 'e',
  minorloglabels: 'complete',
} as const;

/** It suits any theme. The style sheet colours the text. */
export const LAYOUT: Partial<Layout> = {
  margin: { l: 36, r: 10, t: 6, b: 28 },
  font: { size: 10 },
  paper_bgcolor: 'transparent',
  plot_bgcolor: 'transparent',
  showlegend: false,
  hovermode: 'closest',
  hoverlabel: { align: 'left', font: { size: 11 } },
};

interface Props {
  data: Data[];
  layout: Partial<Layout>;
  /** It has other traces than lines and dots. Fixed while it is shown. */
  anyKind?: boolean;
  /** Called once it is first drawn, to listen to it. */
  onReady?: (plot: PlotlyHTMLElement) => void;
}

export function Plot({ data, layout, anyKind, onReady }: Props) {
  const load = anyKind ? loadWholePlotly : loadPlotly;
  const box = useRef<HTMLDivElement>(null);
  const isReady = useRef(false);
  const revision = useRef(0);
  const [width, height] = useSize(box);
  const [error, setError] = useState('');

  useEffect(() => {
    const element = box.current as HTMLDivElement;
    return () => {
      if (isReady.current) void load().then((plotly) => plotly.purge(element));
    };
  }, []);

  useEffect(() => {
    if (!width || !height) return;
    let current = true;
    load()
      .then(async (plotly) => {
        // Each in a task of its own, so that the page answers in between.
        await new Promise((resolve) => setTimeout(resolve));
        if (!current || !box.current) return;
        // Plotly writes into the layout that it is given. Without a new revision, a change of the
        // layout alone would put its default ranges on the axes, beside the old curves.
        const plot = await plotly.react(
          box.current,
          data,
          { ...structuredClone(layout), width, height, datarevision: ++revision.current },
          CONFIG,
        );
        if (!isReady.current) onReady?.(plot);
        isReady.current = true;
      })
      .catch((failure) => setError(`The chart could not be shown: ${messageOf(failure)}`));
    return () => void (current = false);
  }, [data, layout, width, height]);

  return error ? <p class="expman-problem">{error}</p> : <div ref={box} class="expman-plot" />;
}
