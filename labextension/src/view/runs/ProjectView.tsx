/** A project's runs, beside or above those that are chosen. */
import { useEffect, useState } from 'preact/hooks';
import { loadPlotly } from '../charts/Plot';
import { Clusters } from '../clusters/Clusters';
import { Jobs } from '../clusters/Jobs';
import { Problems } from '../controls';
import { isLive, type Source } from '../protocol';
import { useRefresh, useReply } from '../requests';
import { useServices } from '../services';
import { RunList, createdAt } from './RunList';
import { Workbench } from './Workbench';

export interface ProjectProps {
  source: Source;
  /** The host raises it when runs may have been added. That asks no cluster. */
  visits: number;
  /** The runs to show at first. By default it is the newest. */
  chosen?: string[];
  onChosen?: (ids: string[]) => void;
}

export function ProjectView({ source, visits, onChosen, ...props }: ProjectProps) {
  const [chosen, setChosen] = useState(props.chosen ?? []);
  const [chosenFrom, setChosenFrom] = useState<unknown>();
  const { openInTab } = useServices();
  const { revision, reload, error, button } = useRefresh(async () => {
    await source.request('refresh', {});
    // That passes over the runs that have ended.
    for (const run of runs.filter(({ id }) => ids.includes(id)))
      if ('status' in run && !isLive(run.status)) await source.request('refresh', { run: run.id });
  });
  // Fetched while the server reads the runs. Should that fail, a chart says so.
  useEffect(() => void loadPlotly().catch(() => undefined), []);
  const [listing, listError] = useReply(
    () => source.request('runs', {}),
    [source, revision, visits],
  );
  const runs =
    listing?.experiments
      .flatMap((experiment) => experiment.runs)
      .sort((a, b) => createdAt(b) - createdAt(a)) ?? [];
  // A run that was just submitted is chosen before the list has it.
  const found = chosen.filter((id) => listing === chosenFrom || runs.some((run) => run.id === id));
  const ids = found.length ? found : runs.slice(0, 1).map(({ id }) => id);
  const onChoose = (next: string[]) => (setChosen(next), setChosenFrom(listing), onChosen?.(next));

  return (
    <div class="expman-project">
      <div class="expman-stack">
        <div class="expman-line">
          <h2 class="expman-name" title={listing?.project}>
            Experiments {listing && <span class="expman-quiet">in {listing.project}</span>}
          </h2>
          {openInTab && (
            <button
              class="expman-icon"
              title="Open in a tab"
              aria-label="Open in a tab"
              onClick={() => openInTab(ids)}
            >
              <svg
                width="12"
                height="12"
                viewBox="0 0 12 12"
                fill="none"
                stroke="currentColor"
                aria-hidden="true"
              >
                <path d="M5 1.5H1.5v9h9V7M7 1h4v4M11 1 5.5 6.5" />
              </svg>
            </button>
          )}
          {button}
        </div>
        <Problems texts={[error, listError]} />
        {listing && ids.length > 0 && (
          <RunList experiments={listing.experiments} chosen={ids} onChoose={onChoose} />
        )}
        {listing && !ids.length && <GettingStarted />}
        <div class="expman-folds">
          <Jobs source={source} revision={revision} onChanged={reload} />
          <Clusters source={source} revision={revision} />
        </div>
      </div>
      {ids.length > 0 && (
        <Workbench
          key={ids.join('\n')}
          {...{ source, ids, onChoose }}
          revision={revision + visits}
          onChanged={reload}
          onTouched={() => chosen.length || onChoose(ids)}
        />
      )}
    </div>
  );
}

function GettingStarted() {
  return (
    <div>
      <p>No runs in this folder yet. In a notebook, define a function and sweep it:</p>
      <pre class="expman-copy">
        {
          '%load_ext jupyter_expman\n\ndef train(trial, lr):\n    for n in range(20):\n        trial.log(loss=lr**n)\n\n%expman run train lr=0.7,0.9'
        }
      </pre>
    </div>
  );
}
