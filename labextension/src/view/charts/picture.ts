/** Saves a chart as a picture for a slide. */
import type { Data, Layout } from 'plotly.js';
import { shortened } from '../legends';
import type { Group } from './metricPairs';
import { loadPlotly } from './Plot';
import { asText, type Line, type Trace } from './traces';

const MAX_LEGEND = 28; // entries, and the lines of text that fit beside the chart
const [LEGEND_WIDTH, WIDEST] = [48, 62]; // characters
const [HEIGHT, MARGINS, LINE_HEIGHT, ENTRY_GAP] = [720, 160, 16, 4]; // pixels

/** Parts on as few lines as they fit on. Only a part that is very long is broken. */
function wrapped(parts: string[]): string[] {
  const lines: string[] = [];
  parts.forEach((part, n) => {
    const [last, text] = [lines.at(-1), n < parts.length - 1 ? `${part},` : part];
    if (last && (part === '…' || last.length + text.length < WIDEST))
      lines.push(`${lines.pop()} ${text}`);
    else lines.push(...(text.match(/.{1,64}/gsu) ?? []));
  });
  return lines;
}

/** The lines of text of each label. */
export function legendOf(labels: string[][]): string[][] {
  const room = LEGEND_WIDTH * Math.min(4, Math.floor(MAX_LEGEND / labels.length));
  const longest = Math.max(...labels.map(([name = '']) => name.length));
  const settings = shortened(
    labels.map((label) => label.slice(1)),
    room - longest - 2,
  );
  return labels.map(([name = ''], n) => wrapped([name, ...(settings[n] ?? [])]));
}

/** A line of each row, the best first. */
export const oneOfEach = (lines: Line[]) => [
  ...new Map(lines.toReversed().map((line) => [line.id, line])).values(),
];

export async function savePicture(
  format: 'png' | 'svg',
  { title, members }: Group,
  lines: Line[],
  traces: Trace[],
  layout: Partial<Layout>,
): Promise<void> {
  const rows = oneOfEach(lines);
  const texts = legendOf(rows.slice(0, MAX_LEGEND).map(({ label }) => label));
  const entries = texts.map((own, n) => ({
    type: 'scatter',
    mode: 'lines',
    x: [null],
    y: [null],
    name: own.map(asText).join('<br>'),
    line: { color: rows[n]?.color },
  }));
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
      traceorder: 'normal',
      title: { text: rows.length > MAX_LEGEND ? `${MAX_LEGEND} of ${rows.length} lines` : '' },
    },
    xaxis: { ...layout.xaxis, title: { ...layout.xaxis?.title, standoff: 10 } },
    yaxis: { ...layout.yaxis, automargin: true },
  };
  const picture = {
    data: [...traces, ...entries] as Data[],
    layout: structuredClone({ ...layout, ...paper }),
  };
  // Plotly would cut a legend that is too high, so the picture grows.
  const needed = MARGINS + LINE_HEIGHT * texts.flat().length + ENTRY_GAP * texts.length;
  const height = Math.max(HEIGHT, 9 * Math.ceil(needed / 9));
  const size = { width: (height * 16) / 9, height, scale: format === 'png' ? 2 : 1 };
  const filename = title.replace(/[^\w.-]+/g, '_');
  await (await loadPlotly()).downloadImage(picture, { format, filename, ...size });
}
