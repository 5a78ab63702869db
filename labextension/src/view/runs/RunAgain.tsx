/** The form that submits a run's frozen function again, with no kernel. */
import { useState } from 'preact/hooks';
import { Facts, Problems } from '../controls';
import type { BatchMode } from '../protocol';
import { useReply } from '../requests';
import { Field, Form, type FormProps } from './Form';

const SAMPLING: Partial<Record<string, string>> = {
  random: 'Trials to sample at random',
  bayes: 'Trials for the Bayesian search to choose',
};

const choices = (first: string, all: string[]) =>
  [...new Set([first, ...all])].map((name) => <option key={name}>{name}</option>);

export function RunAgain({ source, run: { id: run }, onDone, onClose }: FormProps) {
  const [form, formError] = useReply(() => source.request('form', { run }), [run]);
  const [known, clustersError] = useReply(() => source.request('clusters', {}), []);
  const [mode, setMode] = useState('');
  const [chosen, setCluster] = useState('');
  if (!form || !(known || clustersError)) return <Problems texts={[formError]} />;
  const isSequential = (mode || form.mode) === 'batch-sequential';
  const cluster = chosen || form.cluster;
  const profile = known?.clusters.find(({ name }) => name === cluster)?.settings ?? {};

  const submit = async (typed: (name: string) => string) => {
    const all = (kind: string, fields: [string, ...unknown[]][]) =>
      Object.fromEntries(fields.map(([name]) => [name, typed(`${kind} ${name}`)]));
    const { id, message } = await source.request('again', {
      ...{ run, cluster, params: all('param', form.params), options: all('option', form.options) },
      mode: typed('mode') as BatchMode,
      pool: Number(typed('pool') || 1),
      ranks: Number(typed('ranks')) > 1 ? Number(typed('ranks')) : null,
      max_trials: Number(typed('max_trials')) || null,
      max_time: typed('max_time') || null,
      seed: typed('seed') || null,
    });
    onDone(message, id);
  };

  // What suited one cluster is not carried over to another.
  const options = (resources: boolean) =>
    form.options
      .filter(([, , isResource]) => isResource === resources)
      .map(([name, value]) => (
        <Field
          key={resources ? `${cluster} ${name}` : name}
          label={name}
          name={`option ${name}`}
          defaultValue={resources && cluster !== form.cluster ? '' : value}
          placeholder={resources && profile[name] ? `${profile[name]}, from ${cluster}` : ''}
        />
      ));
  return (
    <Form label="Submit" onSubmit={submit} onClose={onClose}>
      <p class="expman-quiet">
        Submit a new run with the same code as {run}. Put commas between values.
      </p>
      {form.params.map(([name, values, fallback]) => (
        <Field
          key={name}
          label={name}
          name={`param ${name}`}
          defaultValue={values}
          placeholder={fallback}
        />
      ))}
      <hr />
      <label>
        Mode
        <select name="mode" onChange={(event) => setMode(event.currentTarget.value)}>
          {choices(form.mode, ['batch-simultaneous', 'batch-sequential'])}
        </select>
      </label>
      <label>
        Cluster
        <select onChange={(event) => setCluster(event.currentTarget.value)}>
          {choices(form.cluster, known?.clusters.map(({ name }) => name) ?? [])}
        </select>
      </label>
      {!isSequential && (
        <Field
          {...{ label: 'Pool size', name: 'pool', type: 'number', min: 1, defaultValue: form.pool }}
          hint="Trials that run at once"
        />
      )}
      <Field
        {...{ label: 'Ranks', name: 'ranks', type: 'number', min: 1, defaultValue: form.ranks }}
        hint="Workers that share each trial"
      />
      {options(true)}
      <hr />
      <Field
        {...{ label: 'Max trials', name: 'max_trials', type: 'number', min: 1 }}
        defaultValue={form.max_trials ?? ''}
        hint={SAMPLING[form.strategy] ?? 'Trials to sample at random. Leave it empty to run all.'}
      />
      <Field
        label="Time limit"
        name="max_time"
        defaultValue={form.max_time ?? ''}
        placeholder="such as 2h"
      />
      <Field label="Seed" name="seed" defaultValue={form.seed} placeholder="a new seed" />
      {options(false)}
      {form.kept.length > 0 && (
        <div role="group" aria-label="Also carried over">
          <p class="expman-quiet">Also carried over:</p>
          <Facts facts={form.kept} />
        </div>
      )}
      <Problems texts={[clustersError]} />
    </Form>
  );
}
