/** Curves, and the bands of grouped seeds, as Plotly's traces. */
import type { ScatterData } from 'plotly.js';
import { formatValue, toNumber } from '../format';
import type { Axis, Band, Curve } from '../protocol';
import type { Look, Smoothing } from './look';
import type { Member } from './metricPairs';

export type Trace = Partial<ScatterData>;
export type Range = [number, number];

export interface Line {
  /** Of its row. */
  id: string;
  curve: Curve;
  label: string[];
  color: string;
  dash: Member['dash'];
}

export const weightFor = ({ values, merged }: Curve, { weight, fromPoints }: Smoothing) =>
  values.length * merged < fromPoints ? 0 : weight;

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
    bias *= weight;
    // In this form, rounding cannot move it off a constant value.
    average = weight ? average + ((value - average) * (1 - weight)) / (1 - bias) : value;
    return average;
  });
}

/** Plotly knows no time zones. So the wall axis counts milliseconds as if local time were UTC. */
const zoneOffsetMs = (ms: number) => new Date(ms).getTimezoneOffset() * 60_000;

export const toSeconds = (plotted: number) =>
  (plotted + zoneOffsetMs(plotted + zoneOffsetMs(plotted))) / 1000;

/** Plotly would shift a number by the time zone once more. It takes a text as it is. */
export const toDateText = (plotted: number) =>
  new Date(plotted).toISOString().slice(0, -1).replace('T', ' ');

export const fromDateText = (text: string) =>
  Date.parse(
    `${text.replace(' ', 'T').replace(/T\d\d$/, '$&:00')}${text.includes(' ') ? 'Z' : ''}`,
  );

export function withDates(traces: Trace[]): Trace[] {
  const dated = (at: number | null) => (at === null ? null : toDateText(at));
  return traces.map((trace) => ({ ...trace, x: (trace.x as (number | null)[]).map(dated) }));
}

export function xsOf({ steps, seconds, started }: Curve, axis: Axis): number[] {
  if (axis !== 'wall') return axis === 'step' ? steps : seconds;
  return seconds.map((second) => (started + second) * 1000).map((ms) => ms - zoneOffsetMs(ms));
}

// A null breaks the line where a value is NaN or infinite.
export const drawable = (values: number[]) =>
  values.map((value) => (Number.isFinite(value) ? value : null));

/** The line itself, as it is drawn. */
export function strokeValues({ curve }: Line, weight: number): (number | null)[] {
  return drawable(smoothed(curve.values.map(toNumber), weight ** curve.merged));
}

/** What a chart says of the point under the pointer. The value comes first, so that it is never cut. */
export function readingAt({ curve }: Line, index: number, { unit, x = 'step' }: Look): string {
  const { values, band, lows, broken } = curve;
  const value = toNumber(values[index]);
  const text = Number.isFinite(value)
    ? String(Number(value.toPrecision(5)))
    : formatValue(values[index]);
  const spread = band && ` ± ${Number(toNumber(band.deviations[index]).toPrecision(2))}`;
  const seeds = band && `, ${band.counts[index]} of ${band.size} seeds`;
  const odd = broken.includes(index) && Number.isFinite(value) ? ', with a NaN or ∞' : '';
  const at = formatValue(curve.steps[index]);
  const place = unit ? `after ${at} ${unit}` : `at ${x} ${at}`;
  return `${lows ? '≈ ' : ''}${text}${spread ?? ''} ${place}${seeds ?? ''}${odd}`;
}

export function strokeOf({ color, dash }: Line, y: (number | null)[]) {
  const isAlone = (index: number) =>
    (y[index - 1] ?? null) === null && (y[index + 1] ?? null) === null;
  return {
    mode: y.some((value, index) => value !== null && isAlone(index)) ? 'lines+markers' : 'lines',
    line: { color, dash: PATTERNS[dash] ?? dash, width: 1.6 },
    marker: { size: 5 },
  };
}

/** Plotly shows no label of its own on a hover. `meta` tells the chart whose trace it was. */
const commonOf = ({ id, curve }: Line) =>
  ({
    type: 'scatter',
    showlegend: false,
    meta: [id, curve.metric],
    hoverinfo: 'none',
  }) as Trace;

export function tracesOf(given: Line, axis: Axis, weight: number): Trace[] {
  const { curve, color } = given;
  const x = xsOf(curve, axis);
  const values = curve.values.map(toNumber);
  const y = strokeValues(given, weight);
  const common = commonOf(given);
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
    ...{ x, y },
    ...strokeOf(given, y),
    customdata: drawable(values),
  } as Trace);
  if (curve.broken.length) {
    // A marker sits at the height of the nearest finite point before it.
    const height = (index: number) =>
      y.findLast((value, at) => at <= index && value !== null) ??
      y.find((value) => value !== null) ??
      0;
    traces.push({
      ...common,
      mode: 'markers',
      x: curve.broken.map((index) => x[index] ?? 0),
      y: curve.broken.map(height),
      text: curve.broken.map((index) =>
        y[index] === null ? asText(formatValue(curve.values[index])) : 'NaN or ∞',
      ),
      marker: { color, symbol: 'x-thin', size: 7, line: { color, width: 2 } },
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

/** The least and the greatest finite value that any of the lines has. */
function extremesOf(lines: Line[]): Range {
  let [low, high] = [Infinity, -Infinity];
  for (const { curve } of lines)
    for (const values of [curve.values, curve.lows ?? [], curve.highs ?? []])
      for (const value of values.map(toNumber).filter(Number.isFinite))
        [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

/** Whether a chart can have a logarithmic axis, and what there is to say about that. */
export function onLogScale(lines: Line[]): [isLog: boolean, remark: string] {
  const [low, high] = extremesOf(lines);
  if (low < 0) return [false, 'Linear: some values are negative'];
  if (high === 0) return [false, 'Linear: all values are 0'];
  return [true, low === 0 ? 'The log scale cannot show 0' : ''];
}

/** Room around a constant. Plotly would go from 1 below it to 1 above, or zoom in on its rounding. */
export function aroundConstant(lines: Line[], log: boolean): Range | null {
  const deviations = lines.flatMap(({ curve }) => curve.band?.deviations ?? []);
  if (deviations.some((deviation) => toNumber(deviation) > 1e-12)) return null;
  const [low, high] = extremesOf(lines);
  if (!low || low > high || high - low > 1e-12 * Math.abs(high)) return null;
  const room = Math.abs(low) / 2;
  return log ? [Math.log10(low) - 1, Math.log10(low) + 1] : [low - room, low + room];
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

export function bandTraces(line: Line, { deviations, counts }: Band, weight: number): Trace[] {
  const { curve, color, dash } = line;
  const [means, spreads] = [curve.values.map(toNumber), deviations.map(toNumber)];
  const smooth = (values: number[]) => smoothed(values, weight ** curve.merged);
  const middle = smooth(means);
  const widths = smooth(spreads.map((spread, at) => ((counts[at] ?? 0) > 1 ? spread : NaN)));
  const [x, y, common] = [curve.steps, drawable(middle), commonOf(line)];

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
    },
  ].filter(Boolean) as Trace[];
}
