/** A project's runs, above the one that is chosen. */
import { useState } from 'preact/hooks';
import { Clusters } from './Clusters';
import { Problems } from './Feedback';
import { finished } from './format';
import { Monitor } from './Monitor';
import { isLive, type RunHeading, type Source, type UnreadableRun } from './protocol';
import { RunView } from './RunView';
import { StatusLabel } from './Status';
import { useRefresh } from './useRefresh';
import { useReply } from './useReply';

type Listed = RunHeading | UnreadableRun;

const created = (run: Listed) => ('created' in run ? run.created : 0);

/** `visits` is raised by the host when runs may have been added. That asks no cluster. */
export function ProjectView({ source, visits }: { source: Source; visits: number }) {
  const [chosen, setChosen] = useState('');
  const { revision, reload, error, button } = useRefresh(async () => {
    await source.request('refresh', {});
    // That passes over the runs that have ended.
    if (shown && 'status' in shown && !isLive(shown.status))
      await source.request('refresh', { run: shown.id });
  });
  const [listing, listError] = useReply(
    () => source.request('runs', {}),
    [source, revision, visits],
  );
  const runs = listing?.runs.toSorted((a, b) => created(b) - created(a)) ?? [];
  const shown: Listed | undefined = runs.find(({ id }) => id === chosen) ?? runs[0];

  return (
    <>
      <div class="expman-line expman-top">
        <h2 title={listing?.project}>
          Experiments {listing && <span class="expman-quiet">in {listing.project}</span>}
        </h2>
        {button}
      </div>
      <Problems texts={[error, listError]} />
      <Monitor source={source} revision={revision} onChanged={reload} />
      <Clusters source={source} revision={revision} />
      {listing && !shown && <GettingStarted />}
      {shown && (
        <nav class="expman-runs" aria-label="Runs">
          {runs.map((run) => (
            <button key={run.id} aria-current={run === shown} onClick={() => setChosen(run.id)}>
              <span class="expman-name">{run.id}</span>
              {'status' in run ? (
                <Standing run={run} />
              ) : (
                <span class="expman-error">unreadable</span>
              )}
            </button>
          ))}
        </nav>
      )}
      {shown && (
        <RunView
          key={shown.id}
          source={source}
          id={shown.id}
          revision={revision + visits}
          onChanged={reload}
        />
      )}
    </>
  );
}

function Standing({ run }: { run: RunHeading }) {
  const failed = (run.counts.error ?? 0) + (run.counts.interrupted ?? 0);
  return (
    <>
      {failed > 0 ? (
        <span class="expman-error">{failed} failed</span>
      ) : (
        <span class="expman-quiet">
          {finished(run)}/{run.size}
        </span>
      )}
      <StatusLabel status={run.status} />
    </>
  );
}

function GettingStarted() {
  return (
    <div>
      <p>No runs in this folder yet. In a notebook, define a function and sweep it:</p>
      <pre>{'%load_ext jupyter_expman\n%expman run train lr=0.1,0.01'}</pre>
    </div>
  );
}
