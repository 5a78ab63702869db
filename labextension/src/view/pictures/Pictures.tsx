/** Trials' images and texts side by side, with one slider over the steps. */
import { useMemo, useRef, useState } from 'preact/hooks';
import { Problems } from '../controls';
import type { FigureContent, FigureSeries, Source } from '../protocol';
import { useReply } from '../requests';
import { Content } from './Content';
import { type Frame, frameAt, stepsOf } from './steps';
import { useContents } from './useContents';

const NAMES_AT_FIRST = 4;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export interface Shown {
  run: string;
  trial: number;
  /** Its name, and then its settings. */
  label: string[];
  color?: string;
  onSelect?: () => void;
}

interface Props {
  source: Source;
  trials: Shown[];
  /** The list is read again when these change. */
  inputs: unknown[];
  /** Leave out the figures that have no step. */
  onlySteps?: boolean;
}

type Series = FigureSeries & { run: string };

async function list(source: Source, trials: Shown[]): Promise<Series[]> {
  const ofRun = async (run: string) => {
    const numbers = trials.filter((one) => one.run === run).map(({ trial }) => trial);
    const { figures } = await source.request('figures', { run, trials: numbers });
    return figures.map((series) => ({ ...series, run }));
  };
  return (await Promise.all([...new Set(trials.map(({ run }) => run))].map(ofRun))).flat();
}

const idOf = ({ run, trial }: Shown | Series) => `${run}:${trial}`;

export function Pictures({ source, trials, inputs, onlySteps }: Props) {
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(NAMES_AT_FIRST);
  // At its end, the slider follows the trials as they go on.
  const [chosen, setChosen] = useState(Infinity);
  const ids = trials.map(idOf);
  const [listed, error] = useReply(() => list(source, trials), [ids.join('\n'), ...inputs]);

  const { names, found, series, steps } = useMemo(() => {
    const own = (listed ?? []).filter(
      (one) => ids.includes(idOf(one)) && (one.steps.length || !onlySteps),
    );
    const names = [...new Set(own.map(({ name }) => name))].sort(byName);
    const found = names.filter((name) => name.toLowerCase().includes(search.toLowerCase()));
    const inSight = new Set(found.slice(0, limit));
    const series = own.filter(({ name }) => inSight.has(name));
    return { names, found, series, steps: stepsOf(series) };
  }, [listed, ids.join('\n'), search, limit]);
  const index = Math.max(
    0,
    steps.findLastIndex((step) => step <= chosen),
  );
  const step = steps[index] ?? 0;
  const wanted = series.flatMap((one) => {
    const frame = frameAt(one, step);
    return frame ? { run: one.run, key: frame.key } : [];
  });
  const contentOf = useContents(source, wanted, inputs);

  function cells(name: string, trial: Shown) {
    const own = series.filter((one) => one.name === name && idOf(one) === idOf(trial));
    return (own.length ? own : [null]).map((one) => {
      const frame = one && frameAt(one, step);
      return (
        <Cell
          key={`${idOf(trial)} ${one?.steps.length === 0}`}
          {...{ name, trial, frame, step }}
          content={frame ? contentOf({ run: trial.run, key: frame.key }) : undefined}
          absent={one ? `It begins at step ${one.steps[0]}.` : 'This trial has none.'}
        />
      );
    });
  }

  return (
    <div class="expman-stack expman-pictures">
      {(steps.length > 1 || names.length > NAMES_AT_FIRST) && (
        <div class="expman-buttons expman-steps">
          {steps.length > 1 && (
            <label>
              <input
                type="range"
                aria-label="Step"
                data-lm-suppress-shortcuts
                aria-valuetext={`Step ${step}`}
                {...{ min: 0, max: steps.length - 1, value: index }}
                onInput={({ currentTarget: { valueAsNumber: at } }) =>
                  setChosen(at === steps.length - 1 ? Infinity : (steps[at] as number))
                }
              />
              <span style={{ minWidth: `${String(steps.at(-1)).length + 5}ch` }}>Step {step}</span>
            </label>
          )}
          {names.length > NAMES_AT_FIRST && (
            <input
              type="search"
              placeholder="Find a name"
              aria-label="Find a picture or a text"
              onInput={(event) => setSearch(event.currentTarget.value)}
            />
          )}
        </div>
      )}
      <Problems texts={[error]} />
      {found.slice(0, limit).map((name) => (
        <section key={name} aria-label={`Pictures of ${name}`}>
          <h4 title={name}>{name}</h4>
          <div class="expman-gallery">{trials.flatMap((trial) => cells(name, trial))}</div>
        </section>
      ))}
      {names.length > 0 && !found.length && <p class="expman-quiet">No name matches.</p>}
      {found.length > limit && (
        <button onClick={() => setLimit(limit + 2 * NAMES_AT_FIRST)}>
          Show more names ({found.length - limit} more)
        </button>
      )}
    </div>
  );
}

interface CellProps {
  name: string;
  trial: Shown;
  frame: Frame | null;
  /** The slider's. */
  step: number;
  content: FigureContent | undefined;
  absent: string;
}

/** Until the next picture has come, the last one stays, faded and under its own step. */
function Cell({ name, trial, frame, step, content, absent }: CellProps) {
  const last = useRef<[Frame, FigureContent] | null>(null);
  if (!frame || content) last.current = frame && content ? [frame, content] : null;
  const [own, shown] = last.current ?? [frame];
  const [title = '', ...settings] = trial.label;
  const isKnown = own && own.step !== null;
  return (
    <figure aria-label={[name, title].filter(Boolean).join(', ')} aria-busy={!!frame && !content}>
      <figcaption title={trial.label.join('\n')}>
        {title && (
          <button onClick={trial.onSelect}>
            <span style={{ color: trial.color }}>● </span>
            {title}
          </button>
        )}
        {isKnown && (
          <small class={own.step === step ? '' : 'expman-earlier'}>step {own.step}</small>
        )}
      </figcaption>
      {settings.length > 0 && (
        <small class="expman-name" title={settings.join('\n')}>
          {settings.join(', ')}
        </small>
      )}
      {shown ? (
        <Content name={name} content={shown} />
      ) : (
        <p class="expman-quiet expman-absent">{frame ? 'Fetching…' : absent}</p>
      )}
    </figure>
  );
}
