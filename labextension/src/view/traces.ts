/** Curves as Plotly's traces. */
import type { ScatterData } from 'plotly.js';
import { colorOf, toNumber } from './format';
import type { Curve } from './protocol';

/** Plotly reads tags in labels, and formulas between dollar signs. */
export function asText(text: string): string {
  return text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function byMetric(curves: Curve[]): Map<string, Curve[]> {
  const groups = new Map<string, Curve[]>();
  for (const curve of curves)
    groups.set(curve.metric, [...(groups.get(curve.metric) ?? []), curve]);
  return groups;
}

export function toTrace(curve: Curve): Partial<ScatterData> {
  // A null breaks the line where a value is NaN or infinite.
  const y = curve.values.map(toNumber).map((value) => (Number.isFinite(value) ? value : null));
  const isAlone = (index: number) =>
    (y[index - 1] ?? null) === null && (y[index + 1] ?? null) === null;
  const hasLonePoint = y.some((value, index) => value !== null && isAlone(index));
  return {
    type: 'scatter',
    mode: hasLonePoint ? 'lines+markers' : 'lines',
    x: curve.steps,
    y,
    name: asText(curve.label),
    line: { color: colorOf(curve.trial), width: 1.6 },
    marker: { size: 5 },
    hovertemplate: '%{fullData.name}<br>step %{x}: %{y:.5~g}<extra></extra>',
  };
}
