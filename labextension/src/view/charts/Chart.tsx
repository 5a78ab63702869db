/** The chart of one metric, or of a pair. */
import type { ComponentChildren } from 'preact';
import type { Data, Layout, PlotlyHTMLElement } from 'plotly.js';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Menu, Problems } from '../controls';
import { messageOf } from '../format';
import { onEscape } from '../layout';
import { shortened } from '../legends';
import type { Axis } from '../protocol';
import { useReply } from '../requests';
import { type Item, ServicesContext, useServices } from '../services';
import type { Lit } from '../table/lit';
import { type Frame, LitLines, type Pointed, Reading } from './Hover';
import { Legend } from './Legend';
import type { Look } from './look';
import type { Group } from './metricPairs';
import { oneOfEach, savePicture } from './picture';
import { AXIS, LABEL_GAP, LAYOUT, Plot } from './Plot';
import {
  aroundConstant,
  asText,
  bandTraces,
  fitted,
  fromDateText,
  type Line,
  onLogScale,
  type Range,
  toDateText,
  toSeconds,
  tracesOf,
  weightFor,
  withDates,
  withFaintAsOne,
  xsOf,
} from './traces';

const TITLES: Record<Axis, string> = {
  step: 'step',
  relative: 'seconds since the trial’s first point',
  wall: 'clock time',
};

const CLOCK_TICKS = [
  { dtickrange: [null, 999], value: '%H:%M:%S.%L' },
  { dtickrange: [1000, 59_999], value: '%H:%M:%S' },
  { dtickrange: [60_000, 10_800_000], value: '%H:%M' },
  { dtickrange: [10_800_001, null], value: '%b %-d %H:%M' },
];

/** How a key changes the stretch in sight: its new ends, as shares of the old stretch. */
const KEYS: Partial<Record<string, Range>> = {
  '+': [0.25, 0.75],
  '=': [0.25, 0.75],
  '-': [-0.5, 1.5],
  ArrowLeft: [-0.25, 0.75],
  ArrowRight: [0.25, 1.25],
};

interface Props {
  group: Group;
  lines: Line[];
  look: Look;
  lit: Lit;
  /** Shown below the chart while nothing is pointed at. */
  remark?: string;
  /** More buttons, beside its title. */
  children?: ComponentChildren;
  /** Fetches a stretch of these lines in more detail, where there is more. */
  detail?: (low: number, high: number) => Promise<Line[]>;
}

interface Zoom {
  x: Range | null;
  y: Range | null;
}

const WHOLE: Zoom = { x: null, y: null };

const rangeOf = (plot: PlotlyHTMLElement, name: 'xaxis' | 'yaxis') =>
  (plot.layout[name].range ?? []).map((end) =>
    typeof end === 'string' ? fromDateText(end) : end,
  ) as Range;

const LEGEND_ROOM = 84; // characters of each entry, on a full screen

function FullLegend({ lines, lit }: Pick<Props, 'lines' | 'lit'>) {
  const entries = useMemo(() => {
    const rows = oneOfEach(lines);
    const settings = shortened(
      rows.map(({ label }) => label.slice(1)),
      LEGEND_ROOM,
    );
    return rows.map((row, n) => ({ ...row, shown: [row.label[0] ?? '', ...(settings[n] ?? [])] }));
  }, [lines]);
  return <Legend {...{ entries, lit }} />;
}

export function Chart({ group, lines: whole, lit, remark, children, detail, ...props }: Props) {
  const [logScale, aboutScale] = useMemo(
    () => (props.look.logScale ? onLogScale(whole) : [false, '']),
    [whole, props.look.logScale],
  );
  const look = { ...props.look, logScale };
  const { axis, x, smoothing, unit } = look;
  const services = useServices();
  const [isFull, setFull] = useState(false);
  const figure = useRef<HTMLElement>(null);
  const plotted = useRef<PlotlyHTMLElement>();
  const [zoom, setZoom] = useState(WHOLE);
  const [fits, setFits] = useState(false);
  const [left, setLeft] = useState(32);
  const [isCrowded, setIsCrowded] = useState(false);
  const [failure, setFailure] = useState('');
  const [pointed, setPointed] = useState<Pointed | null>(null);
  useEffect(() => setZoom(WHOLE), [axis, x]);
  useEffect(() => setZoom((before) => (before.y ? { ...before, y: null } : before)), [logScale]);

  useEffect(() => {
    const own = figure.current as HTMLElement;
    const follow = () => setFull(own.matches(':fullscreen'));
    own.addEventListener('fullscreenchange', follow);
    return () => own.removeEventListener('fullscreenchange', follow);
  }, []);

  const [closer, error] = useReply(() => {
    const [low, high] = (axis === 'wall' ? zoom.x?.map(toSeconds) : zoom.x) ?? [];
    const hasMore =
      low !== undefined &&
      high !== undefined &&
      whole.some(({ curve }) => curve.lows ?? curve.band?.coarse);
    return hasMore && detail ? detail(low, high) : Promise.resolve(null);
  }, [whole, zoom.x]);
  const lines = (zoom.x && closer) || whole;

  const traces = useMemo(() => {
    const all = lines.flatMap((line) => {
      const weight = weightFor(line.curve, smoothing);
      return line.curve.band
        ? bandTraces(line, line.curve.band, weight)
        : tracesOf(line, axis, weight);
    });
    return axis === 'wall' ? withDates(all) : all;
  }, [lines, axis, smoothing.weight, smoothing.fromPoints]);
  const data = useMemo(() => withFaintAsOne(traces) as Data[], [traces]);
  const margin = { l: left, r: 12, t: 6, b: 34 };
  const layout = useMemo((): Partial<Layout> => {
    const ranged = (range?: unknown[] | null) => (range ? { range } : { autorange: true });
    const fit = fits ? fitted(lines, axis, zoom.x, logScale) : null;
    const isWall = axis === 'wall';
    return {
      ...LAYOUT,
      margin,
      xaxis: {
        ...AXIS,
        ...ranged(isWall ? zoom.x?.map(toDateText) : zoom.x),
        ...(isWall ? { tickformatstops: CLOCK_TICKS } : { nticks: 7 }),
        tickangle: 0,
        automargin: false,
        type: isWall ? 'date' : 'linear',
        exponentformat: x ? 'e' : 'SI',
        title: { text: unit ? `${unit} of running time` : asText(x ?? TITLES[axis]), standoff: 2 },
      },
      yaxis: {
        ...AXIS,
        ...ranged(zoom.y ?? (unit ? null : aroundConstant(lines, logScale)) ?? fit),
        ...(unit && { rangemode: 'tozero' }),
        automargin: false,
        ...(logScale ? isCrowded && { nticks: 3 } : { nticks: 7 }),
        type: logScale ? 'log' : 'linear',
      },
    } as Partial<Layout>;
  }, [lines, zoom, fits, axis, x, logScale, unit, left, isCrowded]);

  const frame = (): Frame | null =>
    plotted.current
      ? { x: rangeOf(plotted.current, 'xaxis'), y: rangeOf(plotted.current, 'yaxis'), margin }
      : null;
  // Plotly's listeners are added once, and need the lines of the latest render.
  const latest = useRef({ lines, axis });
  latest.current = { lines, axis };

  function listen(plot: PlotlyHTMLElement) {
    plotted.current = plot;
    // Plotly's own automargin would draw the chart a second time within the same task.
    const makeRoom = () =>
      requestAnimationFrame(() => {
        const labels = [...plot.querySelectorAll<SVGTextElement>('.ytick text')];
        const widest = Math.max(0, ...labels.map((label) => label.getBBox().width));
        setLeft((before) => Math.max(before, Math.ceil(widest) + LABEL_GAP + 4));
        // Over one or two decades, Plotly labels every digit, and 8, 9 and 10 overlap.
        const [low, high] = rangeOf(plot, 'yaxis');
        setIsCrowded(plot.layout.yaxis.type === 'log' && high - low >= 1 && high - low < 2);
      });
    const unhover = () => (setPointed(null), lit.set(null));
    makeRoom();
    plot.on('plotly_afterplot', makeRoom);
    plot.on('plotly_relayout', (changes) => {
      const changed = (name: 'xaxis' | 'yaxis', before: Range | null) => {
        if (!Object.keys(changes).some((key) => key.startsWith(name))) return before;
        return plot.layout[name].autorange ? null : rangeOf(plot, name);
      };
      setZoom((before) => ({ x: changed('xaxis', before.x), y: changed('yaxis', before.y) }));
      unhover();
    });
    plot.on('plotly_hover', ({ points: [point] }) => {
      if (!point) return;
      const { meta, mode } = point.data as { meta?: string[]; mode?: string };
      const [id = '', metric = ''] = meta ?? [];
      const { lines, axis } = latest.current;
      const line = lines.find((one) => one.id === id && one.curve.metric === metric);
      if (!line) return;
      const isMarker = mode === 'markers';
      const at = typeof point.x === 'string' ? fromDateText(point.x) : Number(point.x);
      const index = isMarker
        ? xsOf(line.curve, axis).findIndex((x) => (axis === 'wall' ? x >= at - 1e-9 : x === at))
        : point.pointNumber;
      setPointed({ id, metric, index, remark: isMarker && line.curve.band ? point.text : '' });
      lit.set(id, true);
    });
    plot.on('plotly_unhover', unhover);
  }

  function onKeyDown(event: KeyboardEvent) {
    const [ends, [low = 0, high = 0] = []] = [KEYS[event.key], zoom.x ?? frame()?.x];
    if (event.ctrlKey || event.metaKey || event.altKey || !(ends || event.key === '0')) return;
    event.preventDefault();
    event.stopPropagation();
    setZoom(ends ? { ...zoom, x: ends.map((end) => low + end * (high - low)) as Range } : WHOLE);
  }

  const attempt = (work: () => Promise<unknown> | undefined) => () =>
    void work()?.catch((reason) => setFailure(messageOf(reason)));
  const toggleFull = attempt(() =>
    isFull ? document.exitFullscreen() : figure.current?.requestFullscreen(),
  );
  const items: Item[] = [
    ['Save as PNG', attempt(() => savePicture('png', group, lines, traces, layout))],
    ['Save as SVG', attempt(() => savePicture('svg', group, lines, traces, layout))],
  ];

  return (
    <figure
      ref={figure}
      class="expman-chart"
      aria-label={`Curves of ${group.title}`}
      onKeyDown={isFull ? onEscape(toggleFull) : undefined}
    >
      <div class="expman-line expman-tools">
        <figcaption title={group.title}>{group.title}</figcaption>
        {(zoom.x ?? zoom.y) && <button onClick={() => setZoom(WHOLE)}>Reset</button>}
        {!isFull && children}
        <button
          title="Fit the vertical axis to the curves, ignoring outliers"
          aria-pressed={fits}
          onClick={() => (setFits(!fits), setZoom({ ...zoom, y: null }))}
        >
          Fit
        </button>
        <button title="Full screen" aria-label="Full screen" onClick={toggleFull}>
          <svg width="10" height="10" fill="none" stroke="currentColor" aria-hidden="true">
            <path d="M.5 3.5v-3h3M6.5.5h3v3M9.5 6.5v3h-3M3.5 9.5h-3v-3" />
          </svg>
        </button>
        {/* The host's menu would lie behind a full screen. */}
        <ServicesContext.Provider value={isFull ? { ...services, showMenu: undefined } : services}>
          <Menu label="Save the chart" groups={[items]} />
        </ServicesContext.Provider>
      </div>
      <Problems texts={[error, failure]} />
      <div
        class="expman-canvas"
        role="group"
        tabIndex={0}
        aria-label="The chart. Plus and minus zoom, the arrow keys pan, and 0 resets the zoom."
        onKeyDown={onKeyDown}
      >
        <Plot data={data} layout={layout} onReady={listen} />
        <LitLines {...{ lit, lines, look, frame, pointed }} />
      </div>
      <Reading {...{ group, lines, look, pointed }} remark={aboutScale || remark} />
      {isFull && <FullLegend lines={whole} lit={lit} />}
    </figure>
  );
}
