/** Parallel coordinates. Dragging along an axis filters the table. It needs no WebGL. */
import { useMemo, useRef, useState } from 'preact/hooks';
import { Breakable } from '../controls';
import { useSize } from '../layout';
import { rangeIn } from '../table/filterAndSort';
import type { Column, Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { type Scale, scaleOf } from './scales';

const [HEIGHT, TOP, BOTTOM, NARROWEST] = [206, 12, 172, 96];
/** Below each axis, for the trials that have no value on it. */
const NOT_SET = 196;
const SHADES = ['#9e9ac8', '#6baed6', '#41b6a6', '#e6ab02', '#e6550d'];
export const MAX_LINES = 1000;

const yOf = (place: number) => BOTTOM - Math.max(-0.03, Math.min(1.03, place)) * (BOTTOM - TOP);

/** Every nth row, where there are too many to draw. */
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
      .flatMap((row) =>
        scales.map((scale, n) => {
          const place = scale.place(row);
          const y = Number.isFinite(place) ? yOf(place) : NOT_SET;
          return `${n ? 'L' : 'M'}${xOf(n).toFixed(0)} ${y.toFixed(0)}`;
        }),
      )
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
            stroke-width={sheet.rows.length > 100 ? 0.7 : 1.5}
            opacity={0.85}
          />
        ))}
        {columns.map((column, index) => {
          const scale = scales[index] as Scale;
          const ys = (
            drag?.index === index ? [drag.from, drag.to] : brushOf(scale, sheet.filters[column.id])
          ).map(yOf);
          const longest = Math.floor(gap / 5.6);
          const short = (text: string) =>
            text.length > longest
              ? `${text.slice(0, longest / 2 - 1)}…${text.slice(-Math.floor(longest / 2))}`
              : text;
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
              {scale.ticks.map(([place, text]) => (
                <text key={place} y={yOf(place) + 3}>
                  {short(text)}
                  {text !== short(text) && <title>{text}</title>}
                </text>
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
