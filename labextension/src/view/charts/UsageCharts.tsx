/** The trials' use of CPU, memory and GPU. It is folded away, and fetched only while it is open. */
import { useMemo, useState } from 'preact/hooks';
import { Problems } from '../controls';
import type { Source } from '../protocol';
import { useReply } from '../requests';
import type { Lit } from '../table/lit';
import type { Row } from '../table/sheet';
import { Chart } from './Chart';
import type { Look } from './look';
import type { Line } from './traces';

/** A row, and how its line looks. */
export interface Drawn {
  row: Row;
  color: string;
  label: string[];
}

interface Props {
  source: Source;
  drawn: Drawn[];
  lit: Lit;
  /** The curves are fetched again when one of these changes. */
  inputs: unknown[];
}

const UNITS: [string, number][] = [
  ['days', 86_400],
  ['hours', 3600],
  ['minutes', 60],
];

export function UsageCharts(props: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="expman-usage" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>CPU, memory and GPU</summary>
      {isOpen && <Opened {...props} />}
    </details>
  );
}

async function fetchLines(source: Source, drawn: Drawn[]): Promise<Line[]> {
  const ofRun = async (run: string) => {
    const own = drawn.filter(({ row }) => row.run.id === run);
    const trials = own.map(({ row }) => row.trial.number);
    const { curves } = await source.request('used', { run, trials });
    return curves.map((curve): Line => {
      const { row, color, label } = own[trials.indexOf(curve.trial)] as Drawn;
      return { id: row.id, curve, color, label, dash: 'solid' };
    });
  };
  const runs = [...new Set(drawn.map(({ row }) => row.run.id))];
  // Later lines cover earlier ones, so the best trial comes last.
  return (await Promise.all(runs.map(ofRun))).flat().reverse();
}

/** A chart for each resource. Its steps are the running time, in a unit that suits the longest trial. */
function chartsOf(lines: Line[]) {
  const longest = Math.max(0, ...lines.map(({ curve }) => curve.seconds.at(-1) ?? 0));
  const [unit, size] = UNITS.find(([, seconds]) => longest >= 3 * seconds) ?? ['seconds', 1];
  const look: Look = {
    axis: 'step',
    smoothing: { weight: 0, fromPoints: 0 },
    logScale: false,
    unit,
  };
  const timed = lines.map((line) => {
    const steps = line.curve.seconds.map((at) => Number((at / size).toPrecision(4)));
    return { ...line, curve: { ...line.curve, steps } };
  });
  const titles = [...new Set(timed.map(({ curve }) => curve.metric).reverse())];
  return titles.map((title) => ({
    group: { title, members: [{ metric: title, dash: 'solid' as const }] },
    lines: timed.filter(({ curve }) => curve.metric === title),
    look,
  }));
}

function Opened({ source, drawn, lit, inputs }: Props) {
  const ids = drawn.map(({ row }) => row.id).join('\n');
  const [lines, error] = useReply(() => fetchLines(source, drawn), [ids, ...inputs]);
  const charts = useMemo(() => chartsOf(lines ?? []), [lines]);
  return (
    <>
      <Problems texts={[error]} />
      {lines && (
        <p class="expman-quiet">
          {lines.length
            ? 'Each curve is one worker’s use. With ranks, it is the highest of theirs.'
            : 'Nothing was measured. A trial has these curves once it has run for a few seconds.'}
        </p>
      )}
      <div class="expman-charts">
        {charts.map((chart) => (
          <Chart key={chart.group.title} {...chart} lit={lit} />
        ))}
      </div>
    </>
  );
}
