/** One image, Plotly figure or text of a trial. */
import type { Data, Layout } from 'plotly.js';
import { useMemo, useState } from 'preact/hooks';
import { Plot } from '../charts/Plot';
import type { FigureContent } from '../protocol';

/** Up to this width, an image is enlarged without smoothing. */
const TINY_PX = 128;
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

/** A press gives it the whole row, and another takes that back. */
function Image({ name, png }: { name: string; png: string }) {
  const [isLarge, setLarge] = useState(false);
  const [isTiny, setTiny] = useState(false);
  return (
    <button
      class={`expman-image ${isLarge ? 'expman-large' : ''}`}
      title={isLarge ? 'Make it small again' : 'Enlarge'}
      aria-expanded={isLarge}
      onClick={() => setLarge(!isLarge)}
    >
      <img
        alt={name}
        class={isTiny ? 'expman-pixels' : ''}
        src={`data:image/png;base64,${png}`}
        onLoad={({ currentTarget }) => setTiny(currentTarget.naturalWidth <= TINY_PX)}
      />
    </button>
  );
}

export function Content({ name, content }: { name: string; content: FigureContent }) {
  const { png, plotly, text, problem } = content;
  if (png) return <Image {...{ name, png }} />;
  if (plotly) return <PlotlyFigure json={plotly} />;
  return problem ? <p class="expman-problem">{problem}</p> : <pre tabIndex={0}>{text}</pre>;
}
