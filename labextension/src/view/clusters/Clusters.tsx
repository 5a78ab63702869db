/** The clusters that a run can name, each to be edited or checked. */
import { useEffect, useState } from 'preact/hooks';
import { Problems } from '../controls';
import { messageOf } from '../format';
import type { Check, Cluster, Source } from '../protocol';
import { useReply } from '../requests';
import { ProfileForm } from './ProfileForm';

export function Clusters({ source, revision }: { source: Source; revision: number }) {
  const [open, setOpen] = useState(false);
  const [saves, setSaves] = useState(0);
  const [adding, setAdding] = useState(false);
  const [reply, error] = useReply(
    () => (open ? source.request('clusters', {}) : null),
    [open, revision, saves],
  );
  const onSaved = () => setSaves(saves + 1);
  return (
    <details class="expman-fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Clusters</summary>
      <Problems texts={[error]} />
      {reply?.clusters.map((cluster) => (
        <Item key={cluster.name} {...{ source, cluster, onSaved }} schedulers={reply.schedulers} />
      ))}
      {reply && adding && (
        <section aria-label="New cluster">
          <ProfileForm
            {...{ source, onSaved }}
            file={reply.file}
            schedulers={reply.schedulers}
            taken={reply.clusters.map(({ name }) => name)}
            onClose={() => setAdding(false)}
          />
        </section>
      )}
      {reply && !adding && <button onClick={() => setAdding(true)}>Add a cluster</button>}
    </details>
  );
}

function summary({ place, settings: { queue, cores, memory, gpus, walltime } }: Cluster) {
  const parts = [
    place,
    queue && `queue ${queue}`,
    cores && `${cores} core${cores === '1' ? '' : 's'}`,
    memory,
    gpus && `${gpus} GPU${gpus === '1' ? '' : 's'}`,
    walltime,
  ];
  return parts.filter(Boolean).join(', ');
}

function Item(props: {
  source: Source;
  cluster: Cluster;
  schedulers: string[];
  onSaved: () => void;
}) {
  const { source, cluster } = props;
  const [editing, setEditing] = useState(false);
  const checking = useCheck(source, cluster.name);
  return (
    <section aria-label={`Cluster ${cluster.name}`}>
      <div class="expman-line">
        <strong class="expman-name">{cluster.name}</strong>
        {!editing && <button onClick={() => setEditing(true)}>Edit</button>}
        {!editing && (
          <button title="Try it with a tiny real run" onClick={checking.toggle}>
            {checking.check?.running ? 'Stop checking' : 'Check'}
          </button>
        )}
      </div>
      <p class="expman-quiet">{summary(cluster)}</p>
      <Problems texts={[cluster.problem, checking.error]} />
      {editing && <ProfileForm {...props} file={cluster.file} onClose={() => setEditing(false)} />}
      {checking.check && <ClusterCheck check={checking.check} />}
    </section>
  );
}

const LOOK_EVERY_MS = 700;

/** A cluster's check, stage by stage. It runs in the server, and goes on with the page closed. */
export function useCheck(source: Source, name: string) {
  const [check, setCheck] = useState<Check | null>(null);
  const [error, setError] = useState('');
  const send = (request: 'check' | 'uncheck' | 'checking') =>
    source.request(request, { name }).then(
      (reply) => (setCheck(reply), setError('')),
      (failure) => setError(messageOf(failure)),
    );
  useEffect(() => void send('checking'), [name]);
  useEffect(() => {
    if (!check?.running) return;
    const timer = setInterval(() => send('checking'), LOOK_EVERY_MS);
    return () => clearInterval(timer);
  }, [check?.running]);
  return { check, error, toggle: () => send(check?.running ? 'uncheck' : 'check') };
}

export function ClusterCheck({ check }: { check: Check }) {
  const { stages, running, note, given_up } = check;
  const problem = stages.at(-1)?.problem;
  const verdict = given_up ? 'The check was stopped.' : stages.length && !problem && 'It works.';
  return (
    <div role="status">
      {stages.map((stage) => (
        <div key={stage.name}>
          <p class="expman-stage">
            <span class={`expman-glyph expman-${stage.problem ? 'error' : 'complete'}`}>
              {stage.problem ? '✕' : '✓'}
            </span>
            {stage.name}
          </p>
          {stage.advice && <pre class="expman-advice">{stage.advice}</pre>}
        </div>
      ))}
      <Problems texts={[problem]} />
      {running ? (
        <p class="expman-quiet">Checking… {note}</p>
      ) : (
        !!verdict && (
          <p>
            {verdict} {given_up ? '' : note}
          </p>
        )
      )}
    </div>
  );
}
