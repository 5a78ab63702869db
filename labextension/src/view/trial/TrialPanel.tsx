/** One trial: what can be done with it, how it went, and what it made. */
import type { ComponentChildren } from 'preact';
import { Feedback, LABELS, type TrialAction, useActions } from '../actions';
import { UsageCharts } from '../charts/UsageCharts';
import { Facts, Menu, Problems } from '../controls';
import { saveFile } from '../exports';
import { formatDuration, formatExactly, formatValue } from '../format';
import { Panel } from '../layout';
import { Figures } from '../pictures/Figures';
import { Pictures } from '../pictures/Pictures';
import { isLive, type Loadable, type Source, type TrialDetails } from '../protocol';
import { useReply } from '../requests';
import { useServices } from '../services';
import { StatusLabel } from '../Status';
import type { Lit } from '../table/lit';
import type { Row } from '../table/sheet';
import type { Offered } from '../Toolbar';
import { Log } from './Log';
import { NoteBox, type Notes } from './notes';

const UNPLOTTED = '#7f7f7f';

const EXPORTS: [Loadable, string][] = [
  ['model', 'Trained network'],
  ['history', 'Training information'],
  ['output', 'Training output'],
];

function offered({ run, trial: { status, download } }: Row): TrialAction[] {
  const actions: Record<TrialAction, boolean> = {
    download: download === 'available',
    stop: status === 'running',
    cancel: isLive(status) && !run.tracked,
    restart: status !== 'queued' && !run.tracked,
    discard: !isLive(status) && status !== 'discarded',
  };
  return (Object.keys(actions) as TrialAction[]).filter((action) => actions[action]);
}

interface Props {
  source: Source;
  row: Row;
  /** That of its line, if it is plotted. */
  color: string | undefined;
  lit: Lit;
  withRun: boolean;
  notes: Notes;
  back: string | false;
  refresh: Offered;
  problems: (string | undefined)[];
  onChanged: () => void;
  onClose: () => void;
  children?: ComponentChildren;
}

export function TrialPanel(props: Props) {
  const { source, row, color, withRun, notes, back, refresh, onChanged, onClose, children } = props;
  const about = { run: row.run.id, trial: row.trial.number };
  const { status, download, note } = row.trial;
  const actions = useActions(source, about.run, onChanged);
  // A waiting cell sends a new table twice a second, and the details need not follow each.
  const inputs = [source.subscribe ? status : row.run];
  const [details, error] = useReply(() => source.request('trial', about), inputs);
  const { openNotebook } = useServices();
  const metrics = metricsOf(row);
  const hasResult = status === 'complete' || status === 'stopped';

  return (
    <Panel
      label={`Trial ${about.trial}`}
      {...{ back, refresh, onClose }}
      title={
        <>
          {color && <span style={{ color }}>● </span>}
          {withRun ? row.id : `Trial ${about.trial}`} <StatusLabel status={status} />
        </>
      }
    >
      {children}
      {!source.readOnly && (
        <div class="expman-buttons">
          {offered(row).map((action) => (
            <button
              key={action}
              disabled={!!actions.busy}
              onClick={() => actions.onTrial(action, about.trial)}
            >
              {LABELS[action]}
            </button>
          ))}
          <Menu
            label="Export"
            worded
            groups={[
              EXPORTS.map(([what, label]) => [
                label,
                (hasResult || what === 'history') &&
                  (() => actions.insert(() => source.request('code', { ...about, what }))),
              ]),
            ]}
          />
        </div>
      )}
      <Feedback actions={actions} />
      <Problems texts={[...props.problems, error, ...(details?.warnings ?? [])]} />
      {details?.reason && <p>{details.reason}</p>}
      {details?.error && (
        <pre aria-label="Traceback" tabIndex={0}>
          {details.error}
        </pre>
      )}
      {source.readOnly ? note && <p>{note}</p> : <NoteBox notes={notes} subject={row} />}
      {details && (
        <Log
          {...{ source, about }}
          log={details.log}
          isRunning={status === 'running' && !source.readOnly}
          open={!details.error}
          onEnded={onChanged}
        />
      )}
      {details && <Facts facts={factsOf(details)} />}
      {metrics.length > 0 && (
        <details open>
          <summary>Metrics (last value)</summary>
          <Facts facts={metrics} />
        </details>
      )}
      {!!details?.attempts.length && (
        <UsageCharts
          {...{ source, inputs }}
          lit={props.lit}
          drawn={[{ row, color: color ?? UNPLOTTED, label: [`trial ${about.trial}`] }]}
        />
      )}
      {download === 'gone' && !details?.thinned_by && (
        <p class="expman-quiet">
          Clean up deleted some of this trial’s files before they were downloaded.
        </p>
      )}
      {!!details?.files.length && (
        <details open>
          <summary>Files in the project</summary>
          <ul class="expman-files">
            {details.files.map(({ name, path, size }) => (
              <li key={name} class="expman-line">
                <span class="expman-name" title={name}>
                  {name}
                </span>
                <small>{size}</small>
                {openNotebook && name.endsWith('.ipynb') && (
                  <button
                    title="Open the notebook in Jupyter"
                    aria-label={`Open ${name}`}
                    onClick={() => actions.attempt(`Opening ${name}…`, () => openNotebook(path))}
                  >
                    Open
                  </button>
                )}
                <button
                  title="Save the file to this computer"
                  aria-label={`Save ${name}`}
                  onClick={() =>
                    actions.attempt(`Saving ${name}…`, () => saveFile(source, { ...about, name }))
                  }
                >
                  Save
                </button>
              </li>
            ))}
          </ul>
        </details>
      )}
      {row.trial.has_figures && (
        <Pictures {...{ source, inputs }} trials={[{ ...about, label: [] }]} onlySteps />
      )}
      {!!details?.figures.length && <Figures figures={details.figures} />}
    </Panel>
  );
}

/** The objective comes first. */
function metricsOf({ run, trial }: Row): [string, string][] {
  return run.columns
    .map((column, index) => ({ ...column, text: formatValue(trial.values[index]) }))
    .filter(({ kind, text }) => kind === 'metric' && text)
    .sort((a, b) => Number(b.key === run.objective) - Number(a.key === run.objective))
    .map(({ name, text }) => [name, text]);
}

function factsOf({ params, seed, parent, thinned_by, attempts }: TrialDetails): [string, string][] {
  const history: [string, string][] = [
    ['Parent', parent === null ? '' : `trial ${parent}, whose checkpoint it starts from`],
    ['Files', thinned_by ? `deleted by keep_best=${thinned_by}` : ''],
  ];
  return [
    ...params.map(([name, value]): [string, string] => [name, formatExactly(value)]),
    ...(seed === null || params.some(([name, value]) => name === 'seed' && value === seed)
      ? []
      : [['Seed', formatValue(seed)] as [string, string]]),
    ...history.filter(([, value]) => value),
    ...attempts.flatMap(
      ({ attempt, version, host, job_id, device, status, reason, elapsed_s, resources, usage }) => {
        const outcome = status && `${status} after ${formatDuration(elapsed_s)}`;
        const parts = [
          outcome,
          host && `on ${host}`,
          job_id && `job ${job_id}`,
          device,
          version > 1 && `version ${version}`,
        ];
        const text = `${parts.filter(Boolean).join(', ')}. ${attempt === attempts.at(-1)?.attempt ? '' : reason}`;
        const facts: [string, string][] = [
          [`Attempt ${attempt}`, text],
          ['Had', resources],
          ['Used', usage],
        ];
        return facts.filter(([, value]) => value);
      },
    ),
  ];
}

const seedOf = ({ run, trial }: Row) =>
  formatValue(trial.values[run.columns.findIndex((c) => c.kind === 'param' && c.key === 'seed')]);

interface SeedsProps {
  members: Row[];
  selected: string;
  onSelect: (id: string) => void;
}

/** The trials of one group, to choose from. */
export function Seeds({ members, selected, onSelect }: SeedsProps) {
  return (
    <div class="expman-buttons expman-seeds" role="group" aria-label="Seeds">
      <span class="expman-quiet">seed</span>
      {members.map((row) => (
        <button
          key={row.id}
          title={`Trial ${row.trial.number}`}
          aria-pressed={row.id === selected}
          onClick={() => onSelect(row.id)}
        >
          <StatusLabel status={row.trial.status} />
          {seedOf(row) || 'default'}
        </button>
      ))}
    </div>
  );
}
