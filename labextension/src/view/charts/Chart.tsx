/** The chart of one metric, or of a pair. */
import type { Data, Layout, PlotlyHTMLElement } from 'plotly.js';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Problems } from '../controls';
import { messageOf } from '../format';
import type { Axis } from '../protocol';
import { useReply } from '../requests';
import type { Group } from './metricPairs';
import { AXIS, LAYOUT, loadPlotly, Plot } from './Plot';
import {
  asText,
  bandTraces,
  fitted,
  type Line,
  PATTERNS,
  type Range,
  toSeconds,
  tracesOf,
  withFaintAsOne,
} from './traces';

const TITLES: Record<Axis, string> = {
  step: 'step',
  relative: 'seconds since the first point',
  wall: 'clock time',
};

export interface Look {
  axis: Axis;
  smoothing: number;
  logScale: boolean;
}

interface Props {
  group: Group;
  lines: Line[];
  look: Look;
  /** Fetches a stretch of these lines in more detail, where there is more. */
  detail?: (low: number, high: number) => Promise<Line[]>;
}

interface Zoom {
  x: Range | null;
  y: Range | null;
}

export function Chart({ group, lines: whole, look, detail }: Props) {
  const { axis, smoothing, logScale } = look;
  const figure = useRef<HTMLElement>(null);
  const [zoom, setZoom] = useState<Zoom>({ x: null, y: null });
  const [fits, setFits] = useState(false);
  const [left, setLeft] = useState(36);
  const [failure, setFailure] = useState('');
  useEffect(() => setZoom({ x: null, y: null }), [axis]);
  useEffect(() => setZoom((before) => ({ ...before, y: null })), [logScale]);

  const [closer, error] = useReply(() => {
    const [low, high] = (axis === 'wall' ? zoom.x?.map(toSeconds) : zoom.x) ?? [];
    const hasMore =
      low !== undefined &&
      high !== undefined &&
      whole.some(({ curve }) => curve.lows ?? curve.band?.coarse);
    return hasMore && detail ? detail(low, high) : Promise.resolve(null);
  }, [whole, zoom.x]);
  const lines = (zoom.x && closer) || whole;

  const traces = useMemo(
    () =>
      lines.flatMap((line) =>
        line.curve.band
          ? bandTraces(line, line.curve.band, smoothing)
          : tracesOf(line, axis, smoothing, line.curve.metric),
      ),
    [lines, axis, smoothing],
  );
  const data = useMemo(() => withFaintAsOne(traces) as Data[], [traces]);
  const layout = useMemo((): Partial<Layout> => {
    const ranged = (range: Range | null) => (range ? { range } : { autorange: true });
    const y = zoom.y ?? (fits ? fitted(lines, axis, zoom.x, logScale) : null);
    return {
      ...LAYOUT,
      margin: { ...LAYOUT.margin, l: left, r: 14, b: 36 },
      xaxis: {
        ...AXIS,
        automargin: axis === 'wall',
        ...ranged(zoom.x),
        type: axis === 'wall' ? 'date' : 'linear',
        exponentformat: 'SI',
        title: { text: TITLES[axis], standoff: 2 },
      },
      yaxis: {
        ...AXIS,
        ...ranged(y),
        automargin: false,
        type: logScale ? 'log' : 'linear',
      },
    };
  }, [lines, zoom, fits, axis, logScale, left]);

  function listen(plot: PlotlyHTMLElement) {
    // Plotly's own automargin would draw the chart a second time within the same task.
    const makeRoom = () =>
      requestAnimationFrame(() => {
        const labels = [...plot.querySelectorAll<SVGTextElement>('.ytick text')];
        const widest = Math.max(0, ...labels.map((label) => label.getBBox().width));
        setLeft((before) => Math.max(before, Math.ceil(widest) + 4));
      });
    makeRoom();
    plot.on('plotly_afterplot', makeRoom);
    plot.on('plotly_relayout', (changes) => {
      const rangeOf = (name: 'xaxis' | 'yaxis', before: Range | null) => {
        if (!Object.keys(changes).some((key) => key.startsWith(name))) return before;
        const { autorange, range = [] } = plot.layout[name];
        const ends = range.map((end) =>
          typeof end === 'string'
            ? Date.parse(`${end.replace(' ', 'T')}${end.includes(':') ? 'Z' : ''}`)
            : end,
        );
        return autorange ? null : (ends as Range);
      };
      setZoom((before) => ({ x: rangeOf('xaxis', before.x), y: rangeOf('yaxis', before.y) }));
    });
  }

  async function save(format: 'png' | 'svg') {
    const title =
      group.members.length > 1
        ? group.members.map((m) => `${m.metric} (${m.dash})`).join(', ')
        : group.title;
    const paper = {
      paper_bgcolor: '#fff',
      plot_bgcolor: '#fff',
      showlegend: true,
      font: { size: 12 },
      margin: { t: 50 },
    };
    const picture = {
      data: traces as Data[],
      layout: structuredClone({ ...layout, ...paper, title: { text: asText(title) } }),
    };
    const options = {
      format,
      filename: group.title.replace(/[^\w.-]+/g, '_'),
      width: 900,
      height: 500,
      scale: format === 'png' ? 2 : 1,
    };
    await (await loadPlotly()).downloadImage(picture, options);
  }
  const attempt = (work: () => Promise<unknown> | undefined) => () =>
    work()?.catch((reason) => setFailure(messageOf(reason)));

  return (
    <figure ref={figure} class="expman-chart" aria-label={`Curves of ${group.title}`}>
      <div class="expman-line">
        <figcaption title={group.title}>{group.title}</figcaption>
        <div class="expman-tools">
          {(zoom.x ?? zoom.y) && (
            <button onClick={() => setZoom({ x: null, y: null })}>Reset</button>
          )}
          <button
            title="Zoom to where the curves differ, leaving out the outliers"
            aria-pressed={fits}
            onClick={() => (setFits(!fits), setZoom({ ...zoom, y: null }))}
          >
            Fit
          </button>
          <button title="Save as PNG" onClick={attempt(() => save('png'))}>
            PNG
          </button>
          <button title="Save as SVG" onClick={attempt(() => save('svg'))}>
            SVG
          </button>
          <button
            title="Full screen"
            aria-label="Full screen"
            onClick={attempt(() =>
              document.fullscreenElement
                ? document.exitFullscreen()
                : figure.current?.requestFullscreen(),
            )}
          >
            <svg
              width="10"
              height="10"
              viewBox="0 0 10 10"
              fill="none"
              stroke="currentColor"
              aria-hidden="true"
            >
              <path d="M.5 3.5v-3h3M6.5.5h3v3M9.5 6.5v3h-3M3.5 9.5h-3v-3" />
            </svg>
          </button>
        </div>
      </div>
      <Problems texts={[error, failure]} />
      <Plot data={data} layout={layout} onReady={listen} />
      <small class="expman-key">
        {group.members.length > 1 &&
          group.members.map(({ metric, dash }) => (
            <span key={metric}>
              <svg width="22" height="6" stroke="currentColor" aria-hidden="true">
                <path d="M0 3h18" stroke-width="1.6" stroke-dasharray={PATTERNS[dash]} />
              </svg>
              {metric}
            </span>
          ))}
      </small>
    </figure>
  );
}
