/** A project's experiments, each with its runs. Only the entries in sight are in the page. */
import { useMemo, useRef, useState } from 'preact/hooks';
import { formatDate } from '../format';
import { useSize } from '../layout';
import type { Experiment, ListedRun } from '../protocol';
import { useServices } from '../services';
import { countOf, failed, RunStatus, standingOf, tally } from '../Status';

type Run = Experiment['runs'][number];

export const createdAt = (run: Run) => ('created' in run ? run.created : 0);

const [LINE, PADDING, SPARE] = [17, 8, 300];

interface Entry {
  experiment: Experiment;
  /** Without one, it is the experiment's heading. */
  run?: Run;
  top: number;
  height: number;
}

const countIn = (run: ListedRun) =>
  failed(run) ? `${failed(run).toLocaleString()} failed` : countOf(run);

/** What a search looks in: all that the list shows of a run, and its parameters and notes. */
export function textOf(run: Run): string {
  if (!('status' in run)) return `${run.id} unreadable ${run.unreadable}`;
  const { words } = standingOf(run, true);
  const standing = [countIn(run), words, run.status, run.status === 'error' ? 'failed' : ''];
  return [run.id, ...standing, formatDate(run.created), run.best, run.note, run.text].join(' ');
}

function linesOf({ best }: Experiment, run?: Run): number {
  if (!run) return best ? 3 : 2;
  return 'status' in run ? (run.best ? 3 : 2) : 5;
}

function entriesOf(experiments: Experiment[], passes: (run: Run) => boolean, folded: string[]) {
  const newest = ({ runs }: Experiment) =>
    runs.reduce((most, run) => Math.max(most, createdAt(run)), 0);
  const entries: Entry[] = [];
  let top = 0;
  for (const experiment of experiments.toSorted((a, b) => newest(b) - newest(a))) {
    const runs = experiment.runs.filter(passes).reverse();
    for (const run of runs.length
      ? [undefined, ...(folded.includes(experiment.name) ? [] : runs)]
      : []) {
      const height = linesOf(experiment, run) * LINE + PADDING;
      entries.push({ experiment, run, top, height });
      top += height;
    }
  }
  return { entries, total: top };
}

interface Props {
  experiments: Experiment[];
  chosen: string[];
  onShow: (id: string) => void;
  onCompare: (ids: string[]) => void;
}

export function RunList({ experiments, chosen, onShow, onCompare }: Props) {
  const scroller = useRef<HTMLElement>(null);
  const [search, setSearch] = useState('');
  const [folded, setFolded] = useState<string[]>([]);
  const [scrolled, setScrolled] = useState(0);
  const [, room] = useSize(scroller);
  const texts = useMemo(() => new Map<Run, string>(), [experiments]);
  const { entries, total } = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const passes = (run: Run) =>
      words.every((word) => {
        if (!texts.has(run)) texts.set(run, textOf(run).toLowerCase());
        return texts.get(run)?.includes(word);
      });
    return entriesOf(experiments, passes, words.length ? [] : folded);
  }, [experiments, search, folded]);
  const from = Math.min(scrolled, total - room) - SPARE;
  const inSight = entries.filter(({ top }) => top >= from && top < from + room + 2 * SPARE);
  const toggled = (all: string[], one: string) =>
    all.includes(one) ? all.filter((other) => other !== one) : [...all, one];

  return (
    <>
      <input
        type="search"
        aria-label="Find a run"
        placeholder="Find a run"
        title="Search by name, note, date, status or parameter"
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <nav
        ref={scroller}
        class="expman-runs"
        aria-label="Runs"
        tabIndex={-1}
        onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
      >
        {!entries.length && <p class="expman-quiet expman-empty">No run matches.</p>}
        <div style={{ height: total, lineHeight: `${LINE}px` }}>
          {inSight.map(({ experiment, run, top, height }) =>
            run ? (
              <div key={run.id} style={{ top, height }} aria-current={chosen.includes(run.id)}>
                <input
                  type="checkbox"
                  aria-label={`Compare ${run.id}`}
                  title="Select runs to compare them"
                  checked={chosen.includes(run.id)}
                  disabled={chosen.length === 1 && chosen[0] === run.id}
                  onChange={() => onCompare(toggled(chosen, run.id))}
                />
                <button aria-label={`Show ${run.id}`} onClick={() => onShow(run.id)}>
                  <About run={run} />
                </button>
              </div>
            ) : (
              <Heading
                key={`${experiment.name}/`}
                {...{ experiment, top, height }}
                isFolded={!search && folded.includes(experiment.name)}
                onFold={() => setFolded(toggled(folded, experiment.name))}
              />
            ),
          )}
        </div>
      </nav>
    </>
  );
}

function Heading(props: Omit<Entry, 'run'> & { isFolded: boolean; onFold: () => void }) {
  const { experiment, top, height, isFolded, onFold } = props;
  const { name, runs, best, output_path } = experiment;
  const { openTensorBoard } = useServices();
  return (
    <div
      class="expman-heading"
      role="group"
      aria-label={`Experiment ${name}`}
      style={{ top, height }}
    >
      <span class="expman-line">
        <button class="expman-name" aria-expanded={!isFolded} title={name} onClick={onFold}>
          <strong>{name}</strong>{' '}
          <small>
            {runs.length} run{runs.length > 1 && 's'}
          </small>
        </button>
        {openTensorBoard && (
          <button
            class="expman-link"
            aria-label={`TensorBoard for ${name}`}
            onClick={() => openTensorBoard(name)}
          >
            TensorBoard
          </button>
        )}
      </span>
      {best && (
        <small class="expman-name" title={`Best result: ${best}`}>
          <span class="expman-star">★</span> {best}
        </small>
      )}
      <small class="expman-name" title={`Output path: ${output_path}`}>
        Outputs in {output_path}
      </small>
    </div>
  );
}

function About({ run }: { run: Run }) {
  const isRead = 'status' in run;
  return (
    <>
      <span class="expman-line">
        <span class="expman-name" title={run.id}>
          {run.id}
        </span>
        {isRead ? <Standing run={run} /> : <span class="expman-error">unreadable</span>}
      </span>
      {isRead ? (
        <>
          {run.best && (
            <small class="expman-name" title={run.best}>
              <span class="expman-star">★</span> {run.best}
            </small>
          )}
          <small class="expman-name" title={run.note}>
            {formatDate(run.created)}
            {run.note && <em> {run.note}</em>}
          </small>
        </>
      ) : (
        <small class="expman-unreadable" title={run.unreadable}>
          {run.unreadable}
        </small>
      )}
    </>
  );
}

function Standing({ run }: { run: ListedRun }) {
  return (
    <>
      <small class={failed(run) ? 'expman-error' : ''} title={tally(run)}>
        {countIn(run)}
      </small>
      <RunStatus run={run} brief />
    </>
  );
}
