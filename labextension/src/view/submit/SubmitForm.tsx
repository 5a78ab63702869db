/** The one form of New run and Run again. */
import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Facts, Problems } from '../controls';
import type { BatchMode, Plan, Requests, RunForm, Source } from '../protocol';
import { useReply } from '../requests';
import { Choice, Field, Form, type Typed, typedIn } from '../runs/Form';
import { Parameters, paramsIn } from './Parameters';
import { PlanSummary, usePlan } from './Plan';

export type Filled = Omit<Requests['again'][0], 'run'>;

const MODES: [BatchMode, string][] = [
  ['batch-simultaneous', 'batch-simultaneous: several trials at once'],
  ['batch-sequential', 'batch-sequential: one trial at a time'],
];

/** Each option's label, and what its empty field says. Any other has its own name. */
const WORDS: Partial<Record<string, [string, string]>> = {
  maximize: ['Maximize', 'a metric'],
  minimize: ['Minimize', 'a metric'],
  max_gpu_hours: ['GPU hours', 'no limit'],
  max_core_hours: ['Core hours', 'no limit'],
  note: ['Note', ''],
  where: ['where', 'such as hidden >= 8 * heads'],
  keep_best: ['keep_best', 'trials that keep their files'],
  confirm: ['confirm', 'seeds for the leaders'],
};
const IN_SIGHT = [
  ...['experiment', 'maximize', 'minimize', 'parse', 'strategy'],
  ...['max_gpu_hours', 'max_core_hours'],
];

function filledIn(form: RunForm, typed: Typed): Filled {
  const count = (name: string) => (typed(name) ? Number(typed(name)) : null);
  return {
    params: paramsIn(form, typed),
    options: Object.fromEntries(form.options.map(([name]) => [name, typed(`option ${name}`)])),
    mode: typed('mode') as BatchMode,
    cluster: typed('cluster'),
    pool: count('pool'),
    ranks: count('ranks') === 1 ? null : count('ranks'),
    max_trials: count('max_trials'),
    max_time: typed('max_time') || null,
    seed: typed('seed') || null,
  };
}

interface Props {
  source: Source;
  form: RunForm;
  /** Of the button. */
  label: string;
  /** The experiment's, if the user gives none. */
  name?: string;
  /** The code is a program, whose metrics may only be printed. */
  prints?: boolean;
  plan: (filled: Filled, typed: Typed) => Promise<Plan>;
  onSubmit: (filled: Filled, typed: Typed) => Promise<unknown>;
  onClose: () => void;
  /** They stand above the fields, and `last` next to the button. */
  children: ComponentChildren;
  last?: ComponentChildren;
}

export function SubmitForm(props: Props) {
  const [known, error] = useReply(() => props.source.request('clusters', {}), []);
  if (!known && !error) return null;
  return <Fields {...props} clusters={known?.clusters ?? []} error={error} />;
}

function Fields(props: Props & { clusters: Requests['clusters'][1]['clusters']; error: string }) {
  const { form, clusters, label, onClose } = props;
  const element = useRef<HTMLFormElement>(null);
  const [mode, setMode] = useState<string>(form.mode);
  const [cluster, setCluster] = useState(form.cluster);
  const [edits, setEdits] = useState(0);
  const planned = usePlan(async () => {
    const typed = typedIn(element.current as HTMLFormElement);
    return props.plan(filledIn(form, typed), typed);
  }, edits);
  const profile = clusters.find(({ name }) => name === cluster)?.settings ?? {};
  const before = Object.fromEntries(form.options.map(([name, value]) => [name, value]));
  const others = form.options.filter(([name, , own]) => !own && !IN_SIGHT.includes(name));

  const option = (name: string, more?: object) => (
    <Field
      key={name}
      label={WORDS[name]?.[0] ?? name}
      name={`option ${name}`}
      defaultValue={before[name]}
      placeholder={WORDS[name]?.[1]}
      offers={form.choices[name]}
      {...more}
    />
  );
  const count = (label: string, name: string, value: number | null, placeholder: string) => (
    <Field {...{ label, name, placeholder }} type="number" min={1} defaultValue={value ?? ''} />
  );
  const patterns = (
    <label class="expman-lines">
      Printed metrics
      <textarea
        name="option parse"
        rows={2}
        spellcheck={false}
        defaultValue={before.parse}
        placeholder="a pattern on each line, such as: val loss {loss}"
      />
    </label>
  );
  const hasPatterns = props.prints || !!before.parse;

  return (
    <Form
      {...{ label, onClose, element }}
      onEdit={() => setEdits((so) => so + 1)}
      onSubmit={async (typed) => props.onSubmit(filledIn(form, typed), typed)}
      summary={(refusal) => (
        <>
          <PlanSummary {...planned} refusal={refusal} />
          {props.last}
        </>
      )}
    >
      {props.children}
      {form.remark && <p class="expman-notice">{form.remark}</p>}
      <h4>Parameters</h4>
      <p class="expman-quiet expman-small">
        Type values, as in <code>0.1,0.01</code>, or a range: <code>1..5</code> or{' '}
        <code>loguniform:1e-4:1</code>
      </p>
      <Parameters form={form} />

      <h4>Results</h4>
      {option('experiment', { label: 'Experiment', placeholder: props.name })}
      {hasPatterns && patterns}
      {option('maximize')}
      {option('minimize')}

      <h4>Search and budget</h4>
      <Choice
        {...{ label: 'Strategy', name: 'option strategy', first: before.strategy }}
        choices={[['', 'automatic'], ...(form.choices.strategy ?? [])]}
      />
      {count('Max trials', 'max_trials', form.max_trials, 'for a search')}
      <Field
        {...{ label: 'Time limit', name: 'max_time', placeholder: 'such as 2h' }}
        defaultValue={form.max_time ?? ''}
      />
      {option('max_gpu_hours')}
      {option('max_core_hours')}

      <h4>Where it runs</h4>
      <Choice
        {...{ label: 'Cluster', name: 'cluster', first: form.cluster }}
        choices={[...new Set([form.cluster, ...clusters.map(({ name }) => name)])]}
        onChange={(event) => setCluster(event.currentTarget.value)}
      />
      <Choice
        {...{ label: 'Mode', name: 'mode', first: form.mode, choices: MODES }}
        onChange={(event) => setMode(event.currentTarget.value)}
      />
      {mode !== 'batch-sequential' && count('Pool size', 'pool', form.pool, 'trials at once')}
      {count('Ranks', 'ranks', form.ranks > 1 ? form.ranks : null, 'workers for each trial')}
      {form.options
        .filter(([, , isResource]) => isResource)
        .map(([name, value]) => (
          // What suited one cluster is not carried over to another.
          <Field
            key={`${cluster} ${name}`}
            label={name}
            name={`option ${name}`}
            defaultValue={cluster === form.cluster ? value : ''}
            placeholder={profile[name] ? `${profile[name]}, from ${cluster}` : ''}
          />
        ))}

      <details open={!!form.seed || others.some(([, value]) => value)}>
        <summary>More options</summary>
        <div class="expman-form">
          <Field label="Run’s seed" name="seed" defaultValue={form.seed} placeholder="a new one" />
          {others.map(([name]) => option(name))}
          {!hasPatterns && patterns}
        </div>
      </details>
      {form.kept.length > 0 && (
        <div role="group" aria-label="Also carried over">
          <p class="expman-quiet">Also carried over:</p>
          <Facts facts={form.kept} />
        </div>
      )}
      <Problems texts={[props.error]} />
    </Form>
  );
}
