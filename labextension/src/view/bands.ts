/** The mean of several seeds' curves, with its band, as Plotly's traces. */
import { toNumber } from './format';
import type { Band } from './protocol';
import { asText, drawable, type Line, metaOf, smoothed, strokeOf, type Trace } from './traces';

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
