/** What the user's runs hold on the clusters, in every project. It asks only while it is open. */
import { Feedback, LABELS, useActions } from '../actions';
import { Problems } from '../controls';
import { type Holding, isLive, type Source } from '../protocol';
import { useReply } from '../requests';
import { StatusLabel } from '../Status';

interface Props {
  source: Source;
  revision: number;
  onChanged: () => void;
}

export function Jobs({ source, revision, onChanged, onListed }: Props & { onListed: () => void }) {
  const [reply, error] = useReply(() => source.request('jobs', {}).finally(onListed), [revision]);
  return (
    <>
      <Problems texts={[error]} />
      {!reply && !error && <p class="expman-quiet">Asking the clusters…</p>}
      {reply?.jobs.length === 0 && <p class="expman-quiet">No run holds a job or a job folder.</p>}
      {reply?.jobs.map((holding) => (
        <Item key={holding.key} {...{ source, holding, onChanged }} />
      ))}
    </>
  );
}

function Item({ source, holding, onChanged }: Omit<Props, 'revision'> & { holding: Holding }) {
  const actions = useActions(source, holding.run, onChanged, holding);
  const { status } = holding;
  const isKnown = status !== 'unreadable' && status !== 'moved';
  const action = !isKnown || isLive(status) ? 'cancel' : 'cleanup';
  return (
    <section class="expman-card" aria-label={`${holding.run} in ${holding.project}`}>
      <div class="expman-line">
        <span class="expman-name">{holding.run}</span>
        {isKnown ? <StatusLabel status={status} /> : <span class="expman-error">{status}</span>}
        {(isKnown || holding.has_jobs) && (
          <button disabled={!!actions.busy} onClick={() => actions.onRun(action)}>
            {LABELS[action]}
          </button>
        )}
      </div>
      <p class="expman-quiet">{holding.project}</p>
      {status !== 'unreadable' && <p>{holding.summary}</p>}
      <Problems texts={[holding.problem]} />
      <Feedback actions={actions} />
    </section>
  );
}
