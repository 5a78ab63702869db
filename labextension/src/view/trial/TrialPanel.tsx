/** One trial: what can be done with it, how it went, and what it made. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Feedback, LABELS, type TrialAction, useActions } from '../actions';
import { Facts, Menu, Problems } from '../controls';
import { saveFile } from '../exports';
import { formatDuration, formatParam, formatValue, messageOf } from '../format';
import { isLive, type Loadable, type Source, type TrialDetails, type TrialRow } from '../protocol';
import { useReply } from '../requests';
import { StatusLabel } from '../Status';
import type { Row } from '../table/sheet';
import { Figures } from './Figures';

const EXPORTS: [Loadable, string][] = [
  ['model', 'Trained network'],
  ['history', 'Training information'],
  ['output', 'Training output'],
];

function offered({ status, download }: TrialRow): TrialAction[] {
  const actions: Record<TrialAction, boolean> = {
    download: download === 'available',
    stop: status === 'running',
    cancel: isLive(status),
    restart: status !== 'queued',
    discard: !isLive(status) && status !== 'discarded',
  };
  return (Object.keys(actions) as TrialAction[]).filter((action) => actions[action]);
}

const toEnd = (log: Element | null) => void (log && (log.scrollTop = log.scrollHeight));

interface Props {
  source: Source;
  row: Row;
  withRun: boolean;
  notes: Notes;
  onChanged: () => void;
  onClose: () => void;
  children?: ComponentChildren;
}

export function TrialPanel({ source, row, withRun, notes, onChanged, onClose, children }: Props) {
  const about = { run: row.run.id, trial: row.trial.number };
  const { status, download, note } = row.trial;
  const actions = useActions(source, about.run, onChanged);
  // A waiting cell sends a new table twice a second, and the details need not follow each.
  const [details, error] = useReply(
    () => source.request('trial', about),
    [source.subscribe ? status : row.run],
  );
  const hasResult = status === 'complete' || status === 'stopped';

  return (
    <section
      class="expman-trial"
      aria-label={`Trial ${about.trial}`}
      onKeyDown={(event) => {
        if (event.key !== 'Escape') return;
        // That saves a note. Firefox does not blur an element that is removed.
        (event.target as HTMLElement).blur();
        onClose();
      }}
    >
      <button class="expman-close" aria-label="Close" onClick={onClose}>
        ×
      </button>
      <h4>
        <span style={{ color: row.color }}>● </span>
        {withRun ? row.id : `Trial ${about.trial}`} <StatusLabel status={status} />
      </h4>
      {children}
      {!source.readOnly && (
        <div class="expman-buttons">
          {offered(row.trial).map((action) => (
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
            items={EXPORTS.map(([what, label]) => [
              label,
              (hasResult || what === 'history') &&
                (() => actions.insert(() => source.request('code', { ...about, what }))),
            ])}
          />
        </div>
      )}
      <Feedback actions={actions} />
      <Problems texts={[error, ...(details?.warnings ?? [])]} />
      {details?.reason && <p>{details.reason}</p>}
      {details?.error && (
        <pre aria-label="Traceback" tabIndex={0}>
          {details.error}
        </pre>
      )}
      {details && <Facts facts={factsOf(details)} />}
      {source.readOnly ? (
        note && <p>{note}</p>
      ) : (
        <textarea
          aria-label="Note"
          placeholder="Add a note"
          rows={1}
          defaultValue={notes.of(row)}
          maxLength={10_000}
          onBlur={(event) => notes.save(row, event.currentTarget.value)}
        />
      )}
      {download === 'gone' && (
        <p class="expman-quiet">It was cleaned up before all of it was downloaded.</p>
      )}
      {!!details?.files.length && (
        <details open>
          <summary>Files in the project</summary>
          <ul class="expman-files">
            {details.files.map(({ name, size }) => (
              <li key={name} class="expman-line">
                <span class="expman-name" title={name}>
                  {name}
                </span>
                <small>{size}</small>
                <button
                  title="Save it to this computer"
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
      {!!details?.figures.length && <Figures figures={details.figures} />}
      {details?.log && (
        <details
          open={!details.error}
          onToggle={(event) => toEnd(event.currentTarget.lastElementChild)}
        >
          <summary>Log</summary>
          <pre aria-label="Log" tabIndex={0} ref={toEnd}>
            {details.log}
          </pre>
        </details>
      )}
    </section>
  );
}

function factsOf({ params, seed, attempts }: TrialDetails): [string, string][] {
  return [
    ...params.map(([name, value]): [string, string] => [
      name,
      typeof value === 'number' ? String(value) : formatParam(value),
    ]),
    ...(seed === null || params.some(([name, value]) => name === 'seed' && value === seed)
      ? []
      : [['Seed', formatValue(seed)] as [string, string]]),
    ...attempts.flatMap(
      ({ attempt, version, host, job_id, device, status, reason, elapsed_s, usage }) => {
        const outcome = status && `${status} after ${formatDuration(elapsed_s)}`;
        const parts = [
          outcome,
          host && `on ${host}`,
          job_id && `job ${job_id}`,
          device,
          version > 1 && `version ${version}`,
        ];
        const text = `${parts.filter(Boolean).join(', ')}. ${attempt === attempts.at(-1)?.attempt ? '' : reason}`;
        return [[`Attempt ${attempt}`, text], ...(usage ? [['Used', usage]] : [])] as [
          string,
          string,
        ][];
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

export type Notes = ReturnType<typeof useNotes>;

/** Saves trials' notes. One that could not be saved is kept, and said so, even once its trial is closed. */
export function useNotes(source: Source, onChanged: () => void) {
  const [unsaved, setUnsaved] = useState<
    Partial<Record<string, { text: string; problem: string }>>
  >({});
  const keep = (id: string, draft?: { text: string; problem: string }) =>
    setUnsaved((before) => ({ ...before, [id]: draft }));
  return {
    problems: Object.values(unsaved).map((draft) => draft?.problem),
    of: (row: Row) => unsaved[row.id]?.text ?? row.trial.note,
    save({ id, run, trial }: Row, text: string) {
      if (text.trim() === trial.note) return keep(id);
      source.request('note', { run: run.id, trial: trial.number, text }).then(
        () => (keep(id), onChanged()),
        (failure) =>
          keep(id, {
            text,
            problem: `The note on ${id} is not saved yet. Open that trial, and leave its note again. ${messageOf(failure)}`,
          }),
      );
    },
  };
}
