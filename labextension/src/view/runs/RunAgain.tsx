/** The form that submits a run's frozen function again, with no kernel. */
import { useState } from 'preact/hooks';
import { Problems } from '../controls';
import { messageOf } from '../format';
import type { BatchMode, Source } from '../protocol';
import { useReply } from '../requests';

const DRAWING: Partial<Record<string, string>> = {
  random: 'trials at random',
  bayes: 'trials by Bayesian search',
};

interface Props {
  source: Source;
  run: string;
  onSubmitted: (id: string, message: string) => void;
  onClose: () => void;
}

export function RunAgain({ source, run, onSubmitted, onClose }: Props) {
  const [form, formError] = useReply(() => source.request('form', { run }), [run]);
  const [known, clustersError] = useReply(() => source.request('clusters', {}), []);
  const [mode, setMode] = useState('');
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState('');
  if (!form || !(known || clustersError)) return <Problems texts={[formError]} />;
  const isSequential = (mode || form.mode) === 'batch-sequential';

  async function submit(data: FormData) {
    const typed = (name: string) => String(data.get(name) ?? '');
    const params = Object.fromEntries(
      form?.params.map(([name]) => [name, typed(`param ${name}`)]) ?? [],
    );
    const launch = {
      mode: typed('mode') as BatchMode,
      cluster: typed('cluster'),
      pool: Number(typed('pool') || 1),
      max_trials: Number(typed('max_trials')) || null,
      max_time: typed('max_time').trim() || null,
      seed: typed('seed').trim() || null,
    };
    setBusy(true);
    await source.request('again', { run, params, ...launch }).then(
      ({ id, message }) => onSubmitted(id, message),
      (failure) => setError(messageOf(failure)),
    );
    setBusy(false);
  }

  const options = (first: string, all: string[]) =>
    [...new Set([first, ...all])].map((name) => <option key={name}>{name}</option>);
  return (
    <form
      class="expman-form expman-box"
      aria-label={`Run ${run} again`}
      onSubmit={(event) => (event.preventDefault(), void submit(new FormData(event.currentTarget)))}
    >
      <p class="expman-quiet">A new run of the function as {run} froze it. Commas sweep.</p>
      {form.params.map(([name, values, fallback]) => (
        <label key={name}>
          <span class="expman-name">{name}</span>
          <input
            name={`param ${name}`}
            defaultValue={values}
            placeholder={fallback}
            spellcheck={false}
          />
        </label>
      ))}
      <hr />
      <label>
        Mode
        <select name="mode" onChange={(event) => setMode(event.currentTarget.value)}>
          {options(form.mode, ['batch-simultaneous', 'batch-sequential'])}
        </select>
      </label>
      <label>
        Cluster
        <select name="cluster">
          {options(form.cluster, known?.clusters.map(({ name }) => name) ?? [])}
        </select>
      </label>
      <label>
        Pool size
        <input name="pool" type="number" min={1} defaultValue={form.pool} />
      </label>
      <small class="expman-hint">
        {isSequential ? 'Workers that share each trial' : 'Trials at the same time'}
      </small>
      <label>
        Draw
        <input
          name="max_trials"
          type="number"
          min={1}
          defaultValue={form.max_trials ?? ''}
          placeholder={DRAWING[form.strategy] ?? 'trials at random, or all'}
        />
      </label>
      <label>
        Time limit
        <input
          name="max_time"
          defaultValue={form.max_time ?? ''}
          placeholder="none, or such as 2h"
        />
      </label>
      <label>
        Seed
        <input name="seed" defaultValue={form.seed} placeholder="a new one" />
      </label>
      <Problems texts={[clustersError, error]} />
      <div class="expman-buttons">
        <button class="expman-primary" disabled={busy}>
          {busy ? 'Submitting…' : 'Submit'}
        </button>
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  );
}
