/** How a metric depends on the parameters: on all at once, and on one. */
import type { Data, Layout } from 'plotly.js';
import { useMemo, useState } from 'preact/hooks';
import { isMean, toNumber } from '../format';
import { ActiveFilters } from '../table/Results';
import { type Column, labelOf, textOf } from '../table/sheet';
import type { Sheet } from '../table/useSheet';
import { MAX_LINES, ParallelCoordinates, sampled } from './ParallelCoordinates';
import { AXIS, LAYOUT, Plot } from './Plot';
import { scaleOf } from './scales';
import { asText } from './traces';

function Choice(props: {
  label: string;
  columns: Column[];
  chosen: Column;
  onChoose: (id: string) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.chosen.id}
      onChange={(event) => props.onChoose(event.currentTarget.value)}
    >
      {props.columns.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </select>
  );
}

interface Props {
  sheet: Sheet;
  withRun: boolean;
  /** The table is not in sight. */
  alone: boolean;
}

export function ParametersPane({ sheet, withRun, alone }: Props) {
  const { all, rows, swept } = sheet;
  const metrics = sheet.columns.filter(({ kind }) => kind === 'metric');
  const [metricId, setMetric] = useState('');
  const [paramId, setParam] = useState('');
  const metric = (metrics.find(({ id }) => id === metricId) ?? metrics[0]) as Column;
  const param = (swept.find(({ id }) => id === paramId) ?? swept[0]) as Column;
  const axes = useMemo(
    () => [metric, ...swept.filter(({ id }) => !sheet.hidden.includes(id) || id === param.id)],
    [swept, metric, param, sheet.hidden],
  );

  const [data, layout] = useMemo(() => {
    const { kind } = scaleOf(param, all);
    const points = sampled(
      rows.filter(
        (row) => Number.isFinite(toNumber(metric.valueOf(row))) && param.valueOf(row) !== undefined,
      ),
    );
    const trace = {
      type: 'scatter',
      mode: 'markers',
      x: points.map((row) =>
        kind === 'names' ? asText(textOf(param, row)) : toNumber(param.valueOf(row)),
      ),
      y: points.map((row) => toNumber(metric.valueOf(row))),
      text: points.map((row) =>
        [`${textOf(metric, row)} at ${textOf(param, row)}`, ...labelOf(row, [], withRun)]
          .map(asText)
          .join('<br>'),
      ),
      hoverinfo: 'text',
      error_y: {
        visible: sheet.runs.some((run) => run.grouped),
        array: points.map(metric.valueOf).map((value) => (isMean(value) && value.deviation) || 0),
        color: 'gray',
        thickness: 1,
        width: 0,
      },
      marker: {
        color: points.map((row) => sheet.colors.get(row.id) ?? 'rgba(128,128,128,0.4)'),
        size: points.length > 200 ? 5 : 8,
      },
    } as Data;
    const axis = (column: Column) => ({
      ...AXIS,
      title: { text: asText(column.name), standoff: 4 },
    });
    const xaxis = {
      ...axis(param),
      type: kind === 'names' ? 'category' : kind,
      minorloglabels: 'none',
    };
    return [
      [trace],
      {
        ...LAYOUT,
        xaxis,
        yaxis: axis(metric),
        uirevision: param.id + metric.id,
      } as Partial<Layout>,
    ];
  }, [rows, param, metric, sheet.colors]);

  return (
    <div class="expman-stack">
      <div class="expman-buttons">
        <Choice label="Metric" columns={metrics} chosen={metric} onChoose={setMetric} />
        <small>
          Drag along an axis to filter the table. Click the axis to remove its filter.
          {rows.length > MAX_LINES &&
            ` A sample of about ${MAX_LINES.toLocaleString()} trials is plotted.`}
        </small>
      </div>
      {alone && <ActiveFilters sheet={sheet} />}
      <ParallelCoordinates sheet={sheet} columns={axes} />
      <div class="expman-buttons">
        <strong>Scatter plot against</strong>
        <Choice label="Parameter" columns={swept} chosen={param} onChoose={setParam} />
      </div>
      <figure class="expman-chart" aria-label="Scatter">
        <Plot data={data} layout={layout} />
      </figure>
    </div>
  );
}
