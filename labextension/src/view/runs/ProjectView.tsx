/** A project: its runs, the chosen ones, Jobs and Clusters. Where it is narrow, one screen at a time. */
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { loadPlotly } from '../charts/Plot';
import { Clusters } from '../clusters/Clusters';
import { Jobs } from '../clusters/Jobs';
import { Problems } from '../controls';
import { Panel, useIsWide } from '../layout';
import { isLive, type Source } from '../protocol';
import { useRefresh, useReply } from '../requests';
import { useServices } from '../services';
import { NewRun } from '../submit/NewRun';
import { backTo, type Offered, Toolbar } from '../Toolbar';
import { NewRuns } from './NewRuns';
import { RunList, createdAt } from './RunList';
import { Workbench } from './Workbench';

const WIDE_FROM_PX = 860;

export interface ProjectProps {
  source: Source;
  /** The host raises it when runs may have been added. That asks no cluster. */
  visits: number;
  /** The runs to show at first. By default it is the newest. */
  chosen?: string[];
  onChosen?: (ids: string[]) => void;
  /** Each new object opens the form New run. */
  newRun?: { file?: string };
}

type Screen = 'run' | 'list' | 'jobs' | 'clusters' | 'new';

export function ProjectView({ source, visits, onChosen, ...props }: ProjectProps) {
  const root = useRef<HTMLDivElement>(null);
  const isWide = useIsWide(root, WIDE_FROM_PX);
  const [chosen, setChosen] = useState(props.chosen ?? []);
  const [chosenFrom, setChosenFrom] = useState<unknown>();
  const [wanted, setScreen] = useState<Screen>('run');
  // Jobs refreshes every run that it lists, so the rest is read again after it.
  const [jobReplies, setJobReplies] = useState(0);
  const [newFile, setNewFile] = useState<string>();
  const { openInTab, notify } = useServices();
  const {
    revision,
    reload,
    error,
    tool: refresh,
  } = useRefresh(async () => {
    await source.request('refresh', {});
    // That passes over the runs that have ended.
    for (const run of runs.filter(({ id }) => ids.includes(id)))
      if ('status' in run && !isLive(run.status)) await source.request('refresh', { run: run.id });
  });
  // Fetched while the server reads the runs. Should that fail, a chart says so.
  useEffect(() => void loadPlotly().catch(() => undefined), []);
  const reads = revision + visits + jobReplies;
  const [listing, listError] = useReply(() => source.request('runs', {}), [source, reads]);
  const runs = useMemo(
    () =>
      (listing?.experiments ?? [])
        .flatMap((experiment) => experiment.runs)
        .sort((a, b) => createdAt(b) - createdAt(a)),
    [listing],
  );
  // A run that was just submitted is chosen before the list has it.
  const found = chosen.filter((id) => listing === chosenFrom || runs.some((run) => run.id === id));
  const ids = found.length ? found : runs.slice(0, 1).map(({ id }) => id);
  const onChoose = (next: string[]) => (setChosen(next), setChosenFrom(listing), onChosen?.(next));

  const home = isWide ? 'run' : 'list';
  const asked = wanted === 'list' ? home : wanted;
  const screen = asked === 'run' && !ids.length ? 'list' : asked;
  const focusSoon = (selector: string) =>
    setTimeout(() => root.current?.querySelector<HTMLElement>(selector)?.focus());
  function showRuns() {
    setScreen('run');
    if (!isWide) focusSoon('.expman-main');
  }
  const showList = () => (setScreen('list'), focusSoon('.expman-runs'));
  function showNewRun(file?: string) {
    setNewFile(file);
    setScreen('new');
    focusSoon('[aria-label="New run"]');
  }
  useEffect(() => props.newRun && showNewRun(props.newRun.file), [props.newRun]);
  const toTab: Offered = openInTab && {
    icon: 'tab',
    label: 'Open in a tab',
    press: () => openInTab(ids),
  };
  const panel = { back: !isWide && 'Runs', refresh, onClose: () => setScreen(home) };

  return (
    <div ref={root} class={`expman-project ${isWide ? 'expman-beside' : ''}`}>
      <div class="expman-list" hidden={!isWide && screen !== 'list'}>
        <Toolbar tools={screen === 'list' ? [toTab, refresh] : []}>
          <h2 title={listing?.project}>
            Experiments {listing && <span class="expman-quiet">in {listing.project}</span>}
          </h2>
        </Toolbar>
        {screen !== 'run' && <Problems texts={[error, listError]} />}
        <button class="expman-primary" onClick={() => showNewRun()}>
          New run
        </button>
        {listing && ids.length > 0 && (
          <RunList
            experiments={listing.experiments}
            chosen={ids}
            onShow={(id) => (onChoose([id]), showRuns())}
            onCompare={(next) => (onChoose(next), isWide && setScreen('run'))}
          />
        )}
        {listing && !ids.length && <GettingStarted />}
        {!isWide && ids.length > 1 && (
          <button class="expman-primary" onClick={showRuns}>
            Compare {ids.length} runs
          </button>
        )}
        <div class="expman-footer">
          <button aria-pressed={screen === 'jobs'} onClick={() => setScreen('jobs')}>
            Jobs in all projects
          </button>
          <button aria-pressed={screen === 'clusters'} onClick={() => setScreen('clusters')}>
            Clusters
          </button>
        </div>
      </div>
      {screen === 'new' && (
        <Panel label="New run" {...panel} refresh={false}>
          <NewRun
            key={newFile}
            {...{ source, file: newFile, onClose: panel.onClose }}
            onDone={(message, id) => (notify?.(message), onChoose([id]), showRuns(), reload())}
          />
        </Panel>
      )}
      {screen === 'jobs' && (
        <Panel label="Jobs" {...panel}>
          <Jobs
            {...{ source, revision }}
            onChanged={reload}
            onListed={() => setJobReplies((count) => count + 1)}
          />
        </Panel>
      )}
      {screen === 'clusters' && (
        <Panel label="Clusters" {...panel}>
          <Clusters {...{ source, revision }} />
        </Panel>
      )}
      {ids.length > 0 && (
        <div class="expman-main" tabIndex={-1} hidden={screen !== 'run'}>
          <NewRuns
            runs={runs}
            ids={ids}
            onShow={(id) => (onChoose([id]), focusSoon('.expman-main'))}
          />
          <Workbench
            key={ids.join('\n')}
            {...{ source, ids, onChoose }}
            revision={reads}
            problems={screen === 'run' ? [error, listError] : []}
            back={!isWide && backTo('Runs', showList)}
            refresh={screen === 'run' && refresh}
            onChanged={reload}
            onTouched={() => chosen.length || onChoose(ids)}
          />
        </div>
      )}
    </div>
  );
}

function GettingStarted() {
  return (
    <div class="expman-body">
      <p>
        No runs in this folder yet. Press New run. Or in a notebook, define a function and sweep it:
      </p>
      <pre class="expman-copy">
        {
          '%load_ext jupyter_expman\n\ndef train(trial, lr):\n    for n in range(20):\n        trial.log(loss=lr**n)\n\n%expman run train lr=0.7,0.9'
        }
      </pre>
    </div>
  );
}
