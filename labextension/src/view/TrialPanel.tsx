/** One trial: what can be done with it, why it failed, and what it printed. */
import { type Actions, LABELS, type TrialAction } from './actions';
import { Problems } from './Feedback';
import { isLive, type Source, type TrialRow } from './protocol';
import { StatusLabel } from './Status';
import { useReply } from './useReply';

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

interface Props {
  source: Source;
  run: string;
  row: TrialRow;
  revision: number;
  actions: Actions;
  onClose: () => void;
}

export function TrialPanel({ source, run, row, revision, actions, onClose }: Props) {
  const trial = row.number;
  const [details, error] = useReply(
    () => source.request('trial', { run, trial }),
    [source, revision, row.status],
  );
  return (
    <section class="expman-trial" aria-label={`Trial ${trial}`}>
      <button class="expman-close" aria-label="Close" onClick={onClose}>
        ×
      </button>
      <h4>
        {details?.label.startsWith(`${trial}:`) ? `Trial ${details.label}` : `Trial ${trial}`}{' '}
        <StatusLabel status={row.status} />
      </h4>
      <div class="expman-buttons">
        {offered(row).map((action) => (
          <button
            key={action}
            disabled={!!actions.busy}
            onClick={() => actions.onTrial(action, trial)}
          >
            {LABELS[action]}
          </button>
        ))}
      </div>
      <Problems texts={[error, ...(details?.warnings ?? [])]} />
      {details?.reason && <p>{details.reason}</p>}
      {details?.host && (
        <p class="expman-quiet">
          Attempt {details.attempts} on {details.host}, job {details.job_id}.
          {row.download === 'done' && ' Downloaded.'}
          {row.download === 'gone' && ' It was cleaned up before all of it was downloaded.'}
        </p>
      )}
      {details?.error && (
        <pre aria-label="Traceback" tabIndex={0}>
          {details.error}
        </pre>
      )}
      {details?.log && (
        <details open={!details.error}>
          <summary>Printed output</summary>
          <pre tabIndex={0}>{details.log}</pre>
        </details>
      )}
    </section>
  );
}
