/** Saves a chart as a picture for a slide. */
import type { Data, Layout } from 'plotly.js';
import type { Group } from './metricPairs';
import { loadPlotly } from './Plot';
import { asText, type Trace } from './traces';

const MAX_LEGEND = 28;

export async function savePicture(
  format: 'png' | 'svg',
  { title, members }: Group,
  traces: Trace[],
  layout: Partial<Layout>,
): Promise<void> {
  // One entry for each trial, even if it has only the second metric of a pair.
  const named = new Map<unknown, Trace>();
  for (const trace of traces)
    if (trace.line?.dash && !named.has(trace.name)) named.set(trace.name, trace);
  const listed = new Set([...named.values()].slice(-MAX_LEGEND));
  const heading =
    members.length > 1 ? members.map((m) => `${m.metric} (${m.dash})`).join(', ') : title;
  const paper: Partial<Layout> = {
    paper_bgcolor: '#fff',
    plot_bgcolor: '#fff',
    font: { size: 16, color: '#222' },
    margin: { l: 80, r: 20, t: 60, b: 70 },
    title: { text: asText(heading), x: 0.06 },
    showlegend: true,
    legend: {
      font: { size: 12 },
      traceorder: 'reversed', // the best trial is the last trace
      title: { text: named.size > MAX_LEGEND ? `${MAX_LEGEND} of ${named.size} lines` : '' },
    },
    yaxis: { ...layout.yaxis, automargin: true },
  };
  const picture = {
    data: traces.map((trace) => ({ ...trace, showlegend: listed.has(trace) })) as Data[],
    layout: structuredClone({ ...layout, ...paper }),
  };
  const size = { width: 1280, height: 720, scale: format === 'png' ? 2 : 1 };
  const filename = title.replace(/[^\w.-]+/g, '_');
  await (await loadPlotly()).downloadImage(picture, { format, filename, ...size });
}
