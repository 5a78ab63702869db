/** Parallel coordinates. Dragging along an axis filters the table. It needs no WebGL. */
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { rangeIn } from '../table/filterAndSort';
import type { Column, Row } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { type Scale, scaleOf } from './scales';

const [HEIGHT, TOP, BOTTOM, SIDE, NARROWEST] = [230, 26, 220, 42, 68];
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
  const [room, setRoom] = useState(0);
  const [drag, setDrag] = useState<{ index: number; from: number; to: number } | null>(null);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect.width ?? 0));
    observer.observe(box.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  const scales = useMemo(() => columns.map((column) => scaleOf(column, sheet.all)), [columns]);
  const gap = Math.max(NARROWEST, (room - 2 * SIDE) / (columns.length - 1));
  const xOf = (index: number) => SIDE + index * gap;

  // A line breaks at an axis for which its trial has no value.
  const pathOf = (rows: Row[]) =>
    rows
      .map((row) => scales.map((scale) => scale.place(row)))
      .flatMap((places) =>
        places.map((place, n) =>
          Number.isFinite(place)
            ? `${Number.isFinite(places[n - 1]) ? 'L' : 'M'}${xOf(n).toFixed(0)} ${yOf(place).toFixed(0)}h1`
            : '',
        ),
      )
      .join('');
  const behind = useMemo(() => pathOf(sampled(sheet.all)), [scales, gap]);
  const shades = useMemo(() => {
    // The better the metric on the last axis, the warmer the line.
    const goodness = (row: Row) =>
      Math.abs((columns.at(-1)?.lower ? 1 : 0) - (scales.at(-1)?.place(row) ?? 0)) || 0;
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
    (BOTTOM - event.clientY + (box.current?.getBoundingClientRect().top ?? 0)) / (BOTTOM - TOP);
  function release(column: Column, scale: Scale) {
    const [low, high] = [drag?.from ?? 0, drag?.to ?? 0].sort((a, b) => a - b) as [number, number];
    sheet.filter(column.id, high - low < 0.02 ? undefined : scale.between(low, high));
    setDrag(null);
  }

  return (
    <div ref={box} class="expman-parallel">
      <svg
        width={xOf(columns.length - 1) + SIDE}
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
          const longest = Math.floor(Math.min(gap, 2 * SIDE + 10) / 6.5);
          const short = (text: string) =>
            text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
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
              <text y={11} font-weight="600">
                <title>{column.name}</title>
                {short(column.name)}
              </text>
              {scale.ticks.map(([place, text]) => (
                <text key={place} y={yOf(place) + 3}>
                  {short(text)}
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
