/** What lights up in a chart when a trial is pointed at, and the line below that names it. */
import { type Lit, useLit } from '../table/lit';
import type { Look } from './look';
import { type Group } from './metricPairs';
import {
  type Line,
  PATTERNS,
  type Range,
  readingAt,
  strokeValues,
  weightFor,
  xsOf,
} from './traces';

/** The part of the curves that is in sight, and the margins around it in pixels. */
export interface Frame {
  x: Range;
  y: Range;
  margin: { l: number; r: number; t: number; b: number };
}

export interface Pointed {
  id: string;
  metric: string;
  index: number;
  /** What a marker there stands for. */
  remark?: string;
}

interface Props {
  lit: Lit;
  lines: Line[];
  look: Look;
  frame: () => Frame | null;
  pointed: Pointed | null;
}

/** It lies over the plot, since having Plotly restyle every chart would stall the page. */
export function LitLines({ lit, lines, look, frame: measure, pointed }: Props) {
  const id = useLit(lit);
  const own = lines.filter((line) => line.id === id);
  const frame = own.length ? measure() : null;
  if (!frame) return null;
  const share = (value: number, [low, high]: Range) => (1000 * (value - low)) / (high - low);
  const { l, r, t, b } = frame.margin;
  return (
    <div class="expman-over" style={{ inset: `${t}px ${r}px ${b}px ${l}px` }}>
      <svg viewBox="0 0 1000 1000" preserveAspectRatio="none" aria-hidden="true" data-lit={id}>
        {own.map((line) => {
          const { curve, color, dash } = line;
          const xs = xsOf(curve, look.axis);
          const points = strokeValues(line, weightFor(curve, look.smoothing)).map((value, n) => {
            const y = share(look.logScale ? Math.log10(value ?? NaN) : (value ?? NaN), frame.y);
            return Number.isFinite(y) ? `${share(xs[n] ?? 0, frame.x)} ${1000 - y}` : '';
          });
          const path = points.map((at, n) => at && (points[n - 1] ? `L${at}` : `M${at}h0`));
          const dot = pointed?.metric === curve.metric && points[pointed.index];
          return (
            <g key={curve.metric} stroke={color}>
              <path d={path.join('')} stroke-width={2.4} stroke-dasharray={PATTERNS[dash]} />
              {dot && <path d={`M${dot}h0`} stroke-width={8} />}
            </g>
          );
        })}
      </svg>
    </div>
  );
}

/** Below the chart, where it covers nothing: the value under the pointer, or else the key to the dashes. */
export function Reading(props: {
  group: Group;
  lines: Line[];
  look: Look;
  pointed: Pointed | null;
  remark?: string;
}) {
  const { group, lines, look, pointed, remark } = props;
  const line = lines.find(({ id, curve }) => id === pointed?.id && curve.metric === pointed.metric);
  const isPair = group.members.length > 1;
  if (line && pointed)
    return (
      <small class="expman-reading">
        <strong>{readingAt(line, pointed.index, look)}</strong>
        {[pointed.remark, line.label[0], isPair && pointed.metric, ...line.label.slice(1)]
          .map((part) => (part ? `, ${part}` : ''))
          .join('')}
      </small>
    );
  return (
    <small class="expman-key">
      {isPair &&
        group.members.map(({ metric, dash }) => (
          <span key={metric}>
            <svg width="22" height="6" stroke="currentColor" aria-hidden="true">
              <path d="M0 3h18" stroke-width="1.6" stroke-dasharray={PATTERNS[dash]} />
            </svg>
            {metric}
          </span>
        ))}
      {remark && <span title={remark}>{remark}</span>}
    </small>
  );
}
