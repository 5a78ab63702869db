/** Curves, and the bands of grouped seeds, as Plotly's traces. */
import type { ScatterData } from 'plotly.js';
import { formatValue, toNumber } from '../format';
import type { Axis, Band, Curve } from '../protocol';
import type { Member } from './metricPairs';

export type Trace = Partial<ScatterData>;
export type Range = [number, number];

export interface Line {
  curve: Curve;
  label: string[];
  color: string;
  dash: Member['dash'];
}

const FAINT = 0.3;
const MAX_COLOURED_FAINT = 12;

export const PATTERNS: Partial<Record<Member['dash'], string>> = {
  dash: '5px,3px',
  dot: '2px,2px',
  dashdot: '6px,2px,2px,2px',
};

/** Plotly reads tags in labels, and formulas between dollar signs. */
export function asText(text: string): string {
  return text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A moving average with its bias removed, as TensorBoard's. What is not finite advances nothing. */
export function smoothed(values: number[], weight: number): number[] {
  let average = 0;
  let bias = 1;
  return values.map((value) => {
    if (!Number.isFinite(value)) return value;
    average = weight * average + (1 - weight) * value;
    bias *= weight;
    return average / (1 - bias);
  });
}

/** Plotly knows no time zones, so the wall axis is in local milliseconds. */
const zoneOffsetMs = () => new Date().getTimezoneOffset() * 60_000;

export const toSeconds = (plotted: number) => (plotted + zoneOffsetMs()) / 1000;

function xsOf({ steps, seconds, started }: Curve, axis: Axis): number[] {
  if (axis === 'wall') return seconds.map((second) => (started + second) * 1000 - zoneOffsetMs());
  return axis === 'step' ? steps : seconds;
}

// A null breaks the line where a value is NaN or infinite.
export const drawable = (values: number[]) =>
  values.map((value) => (Number.isFinite(value) ? value : null));

/** What a hover starts with. It goes in as data, since a template would read a %{…} in it. */
export const metaOf = ([first = '', ...settings]: string[], metric: string) =>
  [`<b>${asText(first)}</b>`, ...settings.map(asText), asText(metric)].join('<br>');

export function strokeOf({ color, dash }: Line, y: (number | null)[]) {
  const isAlone = (index: number) =>
    (y[index - 1] ?? null) === null && (y[index + 1] ?? null) === null;
  return {
    showlegend: dash === 'solid',
    mode: y.some((value, index) => value !== null && isAlone(index)) ? 'lines+markers' : 'lines',
    line: { color, dash: PATTERNS[dash] ?? dash, width: 1.6 },
    marker: { size: 5 },
  };
}

export function tracesOf(given: Line, axis: Axis, weight: number, metric: string): Trace[] {
  const { curve, label, color } = given;
  const x = xsOf(curve, axis);
  const values = curve.values.map(toNumber);
  const y = drawable(smoothed(values, weight ** curve.merged));
  const [name, meta] = [asText(label.join(', ')), metaOf(label, metric)];
  const common: Trace = { type: 'scatter', showlegend: false, name };
  const traces: Trace[] = [];

  const { lows, highs } = curve;
  if (weight > 0 || lows) {
    const raw =
      lows && highs
        ? lows.flatMap((low, index) => [low, highs[index] ?? null]).map(toNumber)
        : values;
    const line = { color, width: 1 };
    traces.push({
      ...common,
      mode: 'lines',
      x: lows ? x.flatMap((at) => [at, at]) : x,
      y: drawable(raw),
      line,
      opacity: FAINT,
      hoverinfo: 'skip',
    });
  }
  traces.push({
    ...common,
    ...{ x, y, meta },
    ...strokeOf(given, y),
    customdata: drawable(values),
    hovertemplate: `%{meta} ${lows ? '≈' : '='} %{customdata:.5~g}${weight ? ' (smoothed %{y:.4~g})' : ''}<br>at %{x}<extra></extra>`,
  } as Trace);
  if (curve.broken.length) {
    // A marker sits at the height of the nearest finite point before it.
    const height = (index: number) =>
      y.findLast((value, at) => at <= index && value !== null) ??
      y.find((value) => value !== null) ??
      0;
    traces.push({
      ...common,
      meta,
      mode: 'markers',
      x: curve.broken.map((index) => x[index] ?? 0),
      y: curve.broken.map(height),
      text: curve.broken.map((index) =>
        y[index] === null ? asText(formatValue(curve.values[index])) : 'NaN or ∞',
      ),
      marker: { color, symbol: 'x-thin', size: 7, line: { color, width: 2 } },
      hovertemplate: '%{meta} = %{text}<br>at %{x}<extra></extra>',
    } as Trace);
  }
  return traces;
}

/** Plotly's time goes by its number of traces, so behind many lines the faint ones are one, in grey. */
export function withFaintAsOne(traces: Trace[]): Trace[] {
  const faint = traces.filter(({ opacity }) => opacity === FAINT);
  if (faint.length <= MAX_COLOURED_FAINT) return traces;
  const joined = (key: 'x' | 'y') => faint.flatMap((trace) => [...(trace[key] as number[]), null]);
  return [
    { ...faint[0], x: joined('x'), y: joined('y'), line: { color: 'gray', width: 1 } },
    ...traces.filter(({ opacity }) => opacity !== FAINT),
  ];
}

/** The 5th to the 95th percentile of what is in sight, with a little room. */
export function fitted(
  lines: Line[],
  axis: Axis,
  within: Range | null,
  log: boolean,
): Range | null {
  const values = lines
    .flatMap(({ curve }) => {
      const x = xsOf(curve, axis);
      const inSight = curve.values.filter(
        (_, i) => !within || ((x[i] ?? 0) >= within[0] && (x[i] ?? 0) <= within[1]),
      );
      return inSight.map((value) => (log ? Math.log10(toNumber(value)) : toNumber(value)));
    })
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  const low = values[Math.ceil((values.length - 1) * 0.05)];
  const high = values[Math.floor((values.length - 1) * 0.95)];
  if (low === undefined || high === undefined || low >= high) return null;
  return [low - (high - low) / 20, high + (high - low) / 20];
}

/** One outline for each stretch that has a deviation. A null parts them. */
function outline(x: number[], means: number[], deviations: number[]) {
  const stretches: number[][] = [[]];
  x.forEach((_, at) =>
    Number.isFinite((means[at] ?? NaN) + (deviations[at] ?? NaN))
      ? stretches.at(-1)?.push(at)
      : stretches.push([]),
  );
  const edge = (side: number) => (at: number) => [
    x[at] ?? null,
    (means[at] ?? 0) + side * (deviations[at] ?? 0),
  ];
  const corners = stretches
    .filter((places) => places.length)
    .flatMap((places) => [...places.map(edge(1)), ...places.toReversed().map(edge(-1)), []]);
  return { x: corners.map(([at = null]) => at), y: corners.map(([, at = null]) => at) };
}

export function bandTraces(
  line: Line,
  { deviations, counts, size }: Band,
  weight: number,
): Trace[] {
  const { curve, label, color, dash } = line;
  const [means, spreads] = [curve.values.map(toNumber), deviations.map(toNumber)];
  const smooth = (values: number[]) => smoothed(values, weight ** curve.merged);
  const middle = smooth(means);
  const widths = smooth(spreads.map((spread, at) => ((counts[at] ?? 0) > 1 ? spread : NaN)));
  const [x, y, meta] = [curve.steps, drawable(middle), metaOf(label, curve.metric)];
  const common = { type: 'scatter', showlegend: false, name: asText(label.join(', ')), meta };

  // The mean can jump where a seed drops out, so the reason is marked.
  const ends = x
    .map((_, at) => at)
    .filter((at) => (counts[at + 1] ?? Infinity) < (counts[at] ?? 0))
    .filter((at) => !curve.broken.includes(at + 1));
  const marks = [...ends, ...curve.broken];
  const height = (at: number) => y.findLast((value, n) => n <= at && value !== null) ?? 0;
  return [
    {
      ...common,
      ...outline(x, middle, widths),
      mode: 'none',
      fill: 'toself',
      fillcolor: color,
      opacity: dash === 'solid' ? 0.2 : 0.12,
      hoverinfo: 'skip',
    },
    {
      ...common,
      ...{ x, y },
      ...strokeOf(line, y),
      customdata: means.map((mean, at) => [mean, spreads[at], counts[at]]),
      hovertemplate: `%{meta} = %{customdata[0]:.5~g} ± %{customdata[1]:.2~g}<br>%{customdata[2]} of ${Number(size)} seeds, at %{x}<extra></extra>`,
    },
    marks.length > 0 && {
      ...common,
      mode: 'markers',
      x: marks.map((at) => x[at]),
      y: marks.map(height),
      text: marks.map((_, n) => (n < ends.length ? 'a seed ends' : 'a seed is NaN or ∞')),
      marker: {
        symbol: marks.map((_, n) => (n < ends.length ? 'line-ns' : 'x-thin')),
        size: 7,
        line: { color, width: 2 },
      },
      hovertemplate: '%{meta}: %{text} at %{x}<extra></extra>',
    },
  ].filter(Boolean) as Trace[];
}
