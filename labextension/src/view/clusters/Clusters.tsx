/** The clusters that a run can name, each to be edited or checked. */
import { useEffect, useState } from 'preact/hooks';
import { Feedback, useActions } from '../actions';
import { Menu, Problems } from '../controls';
import { messageOf } from '../format';
import { Inner } from '../layout';
import type { Check, Cluster, Source } from '../protocol';
import { useReply } from '../requests';
import { Field, Form } from '../runs/Form';
import { ProfileForm } from './ProfileForm';

export function Clusters({ source, revision }: { source: Source; revision: number }) {
  const [saves, setSaves] = useState(0);
  const [adding, setAdding] = useState(false);
  const [reply, error] = useReply(() => source.request('clusters', {}), [revision, saves]);
  const onSaved = () => setSaves((count) => count + 1);
  return (
    <>
      <Problems texts={[error]} />
      {reply?.clusters.map((cluster) => (
        <Item key={cluster.name} {...{ source, cluster, onSaved }} schedulers={reply.schedulers} />
      ))}
      {reply && adding && (
        <section class="expman-card" aria-label="New cluster">
          <Inner onClose={() => setAdding(false)}>
            <ProfileForm
              {...{ source, onSaved }}
              file={reply.file}
              schedulers={reply.schedulers}
              taken={reply.clusters.map(({ name }) => name)}
              onClose={() => setAdding(false)}
            />
          </Inner>
        </section>
      )}
      {reply && !adding && <button onClick={() => setAdding(true)}>Add a cluster</button>}
    </>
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
  const [renaming, setRenaming] = useState(false);
  const checking = useCheck(source, cluster);
  const actions = useActions(source, '', props.onSaved);
  const { name, file, removable } = cluster;
  const remove = () =>
    actions.confirmed(
      {
        title: `Remove ${name}?`,
        detail: `This removes the profile from ${file}. Runs on this cluster continue. To resume one later, you must choose another cluster.`,
        accept: `Remove ${name}`,
      },
      () => source.request('remove', { name }),
    );
  async function rename(typed: (field: string) => string) {
    actions.tell((await source.request('rename', { name, to: typed('to') })).message);
    props.onSaved();
  }
  return (
    <section class="expman-card" aria-label={`Cluster ${cluster.name}`}>
      <div class="expman-line">
        <strong class="expman-name">{cluster.name}</strong>
        {!editing && <button onClick={() => setEditing(true)}>Edit</button>}
        {!editing && (
          <button title="Test this profile with a very small run" onClick={checking.toggle}>
            {checking.check?.running ? 'Stop checking' : 'Check'}
          </button>
        )}
        <Menu
          label={`More for ${name}`}
          groups={[
            [
              ['Rename…', removable && (() => setRenaming(true))],
              ['Remove', removable && remove],
            ],
          ]}
        />
      </div>
      <p class="expman-quiet">{summary(cluster)}</p>
      <Problems texts={[cluster.problem, checking.error]} />
      <Feedback actions={actions} />
      {renaming && (
        <Inner onClose={() => setRenaming(false)}>
          <Form label="Rename" onSubmit={rename} onClose={() => setRenaming(false)}>
            <Field label="New name" name="to" defaultValue={name} required />
          </Form>
        </Inner>
      )}
      {editing && (
        <Inner onClose={() => setEditing(false)}>
          <ProfileForm {...props} file={cluster.file} onClose={() => setEditing(false)} />
        </Inner>
      )}
      {checking.check && <ClusterCheck check={checking.check} />}
    </section>
  );
}

const LOOK_EVERY_MS = 700;

/** A cluster's check, stage by stage. It runs in the server, and goes on with the page closed. */
export function useCheck(source: Source, cluster: Cluster) {
  const { name } = cluster;
  const [check, setCheck] = useState<Check | null>(null);
  const [error, setError] = useState('');
  const send = (request: 'check' | 'uncheck' | 'checking') =>
    source.request(request, { name }).then(
      (reply) => (setCheck(reply), setError('')),
      (failure) => setError(messageOf(failure)),
    );
  // The server drops a verdict once its profile has changed.
  useEffect(() => void send('checking'), [cluster]);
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
