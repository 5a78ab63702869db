/** Says that runs have been submitted while the view showed others. */
import { useMemo, useState } from 'preact/hooks';
import type { Experiment } from '../protocol';

type Run = Experiment['runs'][number];

const NAMED = 3;
/** An id is given again once its run is deleted. */
const keyOf = (run: Run) => ('uid' in run ? run.uid : run.id);

interface Props {
  /** The newest first. */
  runs: Run[];
  /** Those that are shown. */
  ids: string[];
  onShow: (id: string) => void;
}

export function NewRuns({ runs, ids, onShow }: Props) {
  const seen = useMemo(() => new Set(runs.map(keyOf)), []);
  const [, setDismissals] = useState(0);
  const fresh = runs.filter((run) => {
    if (ids.includes(run.id)) seen.add(keyOf(run));
    return !seen.has(keyOf(run));
  });
  if (!fresh.length) return null;
  function dismiss() {
    for (const run of fresh) seen.add(keyOf(run));
    setDismissals((count) => count + 1);
  }
  return (
    <div class="expman-notice expman-new" role="status">
      <button class="expman-close" aria-label="Dismiss" onClick={dismiss}>
        ×
      </button>
      {fresh.length > 1 ? `${fresh.length.toLocaleString()} new runs:` : 'New run:'}
      {fresh.slice(0, NAMED).map(({ id }) => (
        <button key={id} class="expman-name" title={`Show ${id}`} onClick={() => onShow(id)}>
          {id}
        </button>
      ))}
      {fresh.length > NAMED && ' …'}
    </div>
  );
}
