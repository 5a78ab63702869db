/** The clusters that a run can name, each to be edited or checked. */
import { useState } from 'preact/hooks';
import { ClusterCheck, useCheck } from './ClusterCheck';
import { Problems } from './Feedback';
import { ProfileForm } from './ProfileForm';
import type { Cluster, Source } from './protocol';
import { useReply } from './useReply';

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
        <Item key={cluster.name} {...{ source, cluster, onSaved }} />
      ))}
      {reply && adding && (
        <section aria-label="New cluster">
          <ProfileForm
            {...{ source, onSaved }}
            file={reply.file}
            taken={reply.clusters.map(({ name }) => name)}
            onClose={() => setAdding(false)}
          />
        </section>
      )}
      {reply && !adding && <button onClick={() => setAdding(true)}>Add a cluster</button>}
    </details>
  );
}

function summary({ scheduler, ssh, queue, cores, memory, gpus, walltime }: Cluster['settings']) {
  const parts = [
    ssh ? `${scheduler} on ${ssh}` : scheduler === 'local' ? 'this machine' : scheduler,
    queue && `queue ${queue}`,
    cores && `${cores} core${cores === '1' ? '' : 's'}`,
    memory,
    gpus && `${gpus} GPU${gpus === '1' ? '' : 's'}`,
    walltime,
  ];
  return parts.filter(Boolean).join(', ');
}

function Item(props: { source: Source; cluster: Cluster; onSaved: () => void }) {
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
      <p class="expman-quiet">{summary(cluster.settings)}</p>
      <Problems texts={[cluster.problem, checking.error]} />
      {editing && <ProfileForm {...props} file={cluster.file} onClose={() => setEditing(false)} />}
      {checking.check && <ClusterCheck check={checking.check} />}
    </section>
  );
}
