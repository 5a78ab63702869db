/** The figures that a trial drew. */
import type { Data, Layout } from 'plotly.js';
import { useMemo } from 'preact/hooks';
import { Plot } from '../charts/Plot';
import type { Figure } from '../protocol';

const DRAWABLE = /^(scatter|bar|box|violin|histogram(2d(contour)?)?|heatmap|contour|image|pie)$/;

/** A figure can come from anyone's report, so it fetches nothing and links nowhere. */
function harmless(key: string, value: unknown): unknown {
  if (
    /^(images|updatemenus|sliders)$/.test(key) ||
    (key === 'source' && !String(value).startsWith('data:image/png;'))
  )
    return undefined;
  return typeof value === 'string'
    ? value.replace(/<(?!\/?(?:b|i|br|sub|sup|extra)>)/gi, '&#60;').replace(/\$/g, '&#36;')
    : value;
}

function PlotlyFigure({ json }: { json: string }) {
  const figure = useMemo(() => {
    try {
      const { data, layout } = JSON.parse(json, harmless) as {
        data: Data[];
        layout: Partial<Layout>;
      };
      const traces = data.map((trace) => ({
        ...trace,
        type: (trace.type ?? 'scatter').replace(/gl$/, ''),
      }));
      const unknown = traces.find(({ type }) => !DRAWABLE.test(type));
      if (unknown)
        return `A ${unknown.type} plot cannot be shown here. Save it with fig.write_html(trial.dir / …).`;
      return {
        data: traces as Data[],
        layout: { margin: { l: 40, r: 10, t: 30, b: 36 }, ...layout },
      };
    } catch {
      return 'This figure is damaged.';
    }
  }, [json]);
  return typeof figure === 'string' ? (
    <p class="expman-problem">{figure}</p>
  ) : (
    <Plot anyKind {...figure} />
  );
}

export function Figures({ figures }: { figures: Figure[] }) {
  return (
    <div class="expman-charts">
      {figures.map(({ name, png, plotly }) => (
        <figure key={name} class="expman-figure" aria-label={`Figure ${name}`}>
          <figcaption title={name}>{name}</figcaption>
          {plotly ? (
            <PlotlyFigure json={plotly} />
          ) : (
            <img alt={name} src={`data:image/png;base64,${png}`} />
          )}
        </figure>
      ))}
    </div>
  );
}
