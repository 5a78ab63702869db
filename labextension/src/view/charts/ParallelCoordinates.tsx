/** Parallel coordinates. Dragging along an axis filters the table. It needs no WebGL. */
import { useMemo, useRef, useState } from 'preact/hooks';
import { Breakable } from '../controls';
import { useSize } from '../layout';
import { rangeIn } from '../table/filterAndSort';
import type { Column, Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { apart, type Scale, scaleOf } from './scales';

const [HEIGHT, TOP, BOTTOM, NARROWEST] = [206, 12, 172, 96];
const LABEL_HEIGHT = 10;
/** Below each axis, for the trials that have no value on it. */
const NOT_SET = 196;
/** Lines through the same value fan out over so many pixels, by their metric, or one would hide the rest. */
const FAN = 12;
const SHADES = ['#9e9ac8', '#6baed6', '#41b6a6', '#e6ab02', '#e6550d'];
export const MAX_LINES = 1000;

const yOf = (place: number) => BOTTOM - Math.max(-0.03, Math.min(1.03, place)) * (BOTTOM - TOP);

/** Every nth row, where there are too many to plot. */
export function sampled(rows: Row[]): Row[] {
  const every = Math.ceil(rows.length / MAX_LINES);
  return rows.filter((row, index) => index % every === 0 || row.trial.number === row.run.best);
}

function brushOf(scale: Scale, filter: string | string[] | undefined): number[] {
  if (Array.isArray(filter))
    return scale.ticks.filter(([, name]) => filter.includes(name)).map(([place]) => place);
  const range = filter ? rangeIn(filter) : null;
  return (
    range?.map((end) => (Number.isFinite(end) ? (scale.placeOfNumber?.(end) ?? 0) || 0 : end)) ?? []
  );
}

/** A value on an axis. A long one takes two lines, and a longer one also loses its middle. */
function Value({ text, y, width }: { text: string; y: number; width: number }) {
  const longest = Math.floor(width / 5.6);
  if (text.length <= longest) return <text y={y + 3}>{text}</text>;
  const breaks = [...text.matchAll(/[._/ -]/g)].map(({ index }) => index + 1);
  const at = breaks.find((n) => n <= longest && text.length - n <= longest) ?? longest;
  const rest = text.slice(at);
  return (
    <text y={y - 2}>
      <title>{text}</title>
      {text.slice(0, at)}
      <tspan x={0} dy={11}>
        {rest.length > longest ? `…${rest.slice(1 - longest)}` : rest}
      </tspan>
    </text>
  );
}

export function ParallelCoordinates({ sheet, columns }: { sheet: Sheet; columns: Column[] }) {
  const box = useRef<HTMLDivElement>(null);
  const picture = useRef<SVGSVGElement>(null);
  const [room] = useSize(box);
  const [drag, setDrag] = useState<{ index: number; from: number; to: number } | null>(null);
  const scales = useMemo(() => columns.map((column) => scaleOf(column, sheet.all)), [columns]);
  const gap = Math.max(NARROWEST, Math.floor(room / columns.length));
  const xOf = (index: number) => (index + 0.5) * gap;
  const isLacking = useMemo(
    () => scales.map((scale) => sheet.all.some((row) => !Number.isFinite(scale.place(row)))),
    [scales],
  );

  const pathOf = (rows: Row[]) =>
    rows
      .flatMap((row) => {
        const fan = FAN * (0.5 - (scales[0]?.place(row) ?? NaN)) || 0;
        return scales.map((scale, n) => {
          const place = scale.place(row);
          const y = Number.isFinite(place) ? yOf(place) : NOT_SET;
          return `${n ? 'L' : 'M'}${xOf(n).toFixed(0)} ${(y + (scale.isDiscrete ? fan : 0)).toFixed(0)}`;
        });
      })
      .join('');
  const behind = useMemo(() => pathOf(sampled(sheet.all)), [scales, gap]);
  const shades = useMemo(() => {
    // The better the metric on the first axis, the warmer the line.
    const goodness = (row: Row) =>
      Math.abs((columns[0]?.lower ? 1 : 0) - (scales[0]?.place(row) ?? 0)) || 0;
    const rows = sampled(sheet.rows);
    return SHADES.map((_, n) =>
      pathOf(
        rows.filter(
          (row) => Math.min(SHADES.length - 1, Math.floor(goodness(row) * SHADES.length)) === n,
        ),
      ),
    );
  }, [scales, gap, sheet.rows]);

  const placeAt = (event: PointerEvent) =>
    (BOTTOM - event.clientY + (picture.current?.getBoundingClientRect().top ?? 0)) / (BOTTOM - TOP);
  function release(column: Column, scale: Scale) {
    const [low, high] = [drag?.from ?? 0, drag?.to ?? 0].sort((a, b) => a - b) as [number, number];
    sheet.filter(column.id, high - low < 0.02 ? undefined : scale.between(low, high));
    setDrag(null);
  }

  return (
    <div ref={box} class="expman-parallel">
      <div class="expman-axes" style={{ gridAutoColumns: `${gap}px` }}>
        {columns.map(({ id, name }) => (
          <span key={id}>
            <Breakable name={String(name)} />
          </span>
        ))}
      </div>
      <svg
        ref={picture}
        width={gap * columns.length}
        height={HEIGHT}
        role="img"
        aria-label="Parallel coordinates"
      >
        {sheet.rows.length < sheet.all.length && <path d={behind} stroke="gray" opacity={0.2} />}
        {shades.map((d, n) => (
          <path
            key={n}
            d={d}
            stroke={SHADES[n]}
            stroke-width={sheet.rows.length > 100 ? 0.7 : sheet.rows.length > 30 ? 1 : 1.5}
            opacity={0.85}
          />
        ))}
        {columns.map((column, index) => {
          const scale = scales[index] as Scale;
          const ys = (
            drag?.index === index ? [drag.from, drag.to] : brushOf(scale, sheet.filters[column.id])
          ).map(yOf);
          return (
            <g key={column.id} transform={`translate(${xOf(index)})`}>
              <line y1={TOP} y2={BOTTOM} />
              {ys.length > 0 && (
                <rect
                  class="expman-brush"
                  x={-6}
                  width={12}
                  y={Math.min(...ys) - 2}
                  height={Math.max(...ys) - Math.min(...ys) + 4}
                />
              )}
              {isLacking[index] && <text y={NOT_SET + 3}>{index ? 'not set' : 'no value'}</text>}
              {apart(scale.ticks, LABEL_HEIGHT / (BOTTOM - TOP)).map(([place, text]) => (
                <Value key={place} text={text} y={yOf(place)} width={gap} />
              ))}
              <rect
                class="expman-grip"
                aria-label={`Axis of ${column.name}`}
                {...{ x: -16, y: TOP - 10, width: 32, height: BOTTOM - TOP + 20 }}
                onPointerDown={(event) => {
                  event.currentTarget.setPointerCapture(event.pointerId);
                  setDrag({ index, from: placeAt(event), to: placeAt(event) });
                }}
                onPointerMove={(event) => drag && setDrag({ ...drag, to: placeAt(event) })}
                onPointerUp={() => release(column, scale)}
              />
            </g>
          );
        })}
      </svg>
    </div>
  );
}
