/** The forms that change a run: more values, another pool, or another objective. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { clusterGone, ON_OTHER_DATA } from '../actions';
import { Problems } from '../controls';
import { isLive } from '../protocol';
import { useReply } from '../requests';
import { Parameters, paramsIn } from '../submit/Parameters';
import { RunAgain } from '../submit/RunAgain';
import { NoteBox } from '../trial/notes';
import { Choice, Field, Form, type FormProps, type Typed } from './Form';

function Extend({ source, run, onDone, onClose }: FormProps) {
  const [form, error] = useReply(() => source.request('form', { run: run.id }), []);
  const [hasChanged, setChanged] = useState(false); // the data
  if (!form) return <Problems texts={[error]} />;
  const submit = async (typed: Typed) => {
    const reply = await source.request('extend', {
      run: run.id,
      params: paramsIn(form, typed),
      top: Number(typed('top')) || null,
      again: !!typed('again'),
      from_checkpoint: !!typed('from_checkpoint'),
      cluster: typed('cluster') || null,
    });
    setChanged(reply.data_changed);
    if (reply.data_changed) throw new Error(reply.message);
    onDone(reply.message);
  };
  return (
    <Form label="Extend" onSubmit={submit} onClose={onClose}>
      <p class="expman-quiet">
        Type the values to add. Each is combined with the values of the other parameters. Only the
        new trials run.
      </p>
      <Parameters form={form} adding />
      <hr />
      <Field
        {...{ label: 'Only the best', name: 'top', type: 'number', min: 1, placeholder: 'all' }}
        hint="How many of the best settings get the new values"
        disabled={!run.objective}
      />
      <Field
        {...{ label: 'Continue from their checkpoints', name: 'from_checkpoint', type: 'checkbox' }}
        hint="The new trials go on from where the chosen ones ended, and keep their curves"
      />
      {form.is_cluster_gone && !isLive(run.status) && (
        <OtherCluster source={source} gone={form.cluster} />
      )}
      {hasChanged && (
        <Field label="Use changed data" name="again" type="checkbox" hint={ON_OTHER_DATA} />
      )}
    </Form>
  );
}

function OtherCluster({ source, gone }: Pick<FormProps, 'source'> & { gone: string }) {
  const [known, error] = useReply(() => source.request('clusters', {}), []);
  const names = known?.clusters.map(({ name }) => name) ?? [];
  return (
    <>
      <p class="expman-notice">{clusterGone(gone)}</p>
      <Choice label="Cluster" name="cluster" required choices={[['', 'choose one'], ...names]} />
      <Problems texts={[error]} />
    </>
  );
}

function Scale({ source, run, onDone, onClose }: FormProps) {
  const submit = async (typed: (name: string) => string) =>
    onDone((await source.request('scale', { run: run.id, pool: Number(typed('pool')) })).message);
  return (
    <Form label="Scale" onSubmit={submit} onClose={onClose}>
      <p class="expman-quiet">If the pool shrinks, the running trials finish first.</p>
      <Field
        {...{ label: 'Pool size', name: 'pool', type: 'number', min: 1, required: true }}
        defaultValue={run.pool}
        hint="Trials that run at once"
      />
      <Usage {...{ source, run }} />
    </Form>
  );
}

function Usage({ source, run }: Pick<FormProps, 'source' | 'run'>) {
  const [usage, error] = useReply(() => source.request('usage', { run: run.id }), [run]);
  return <p class="expman-quiet">{usage ? `So far, ${usage.message}.` : error}</p>;
}

function Rank({ source, run, onDone, onClose }: FormProps) {
  const metrics = run.columns.filter(({ kind }) => kind === 'metric').map(({ key }) => key);
  const count = run.objectives?.length ?? 0;
  const submit = async (typed: (name: string) => string) => {
    const [maximize, minimize] = ['Maximize', 'Minimize'].map((way) =>
      [way, `${way} too`].filter(typed).map((name) => `${typed(name)}:${typed(`${name} by`)}`),
    );
    onDone((await source.request('rank', { run: run.id, maximize, minimize })).message);
  };
  const fields = (name: string, maximize: boolean, place = 0) => {
    const now = run.objectives?.filter((objective) => objective.maximize === maximize)[place];
    return (
      <>
        <label>
          {name}
          <select name={name} aria-label={name}>
            {[...new Set([now?.metric ?? '', '', ...metrics])].map((metric) => (
              <option key={metric} value={metric}>
                {metric || 'nothing'}
              </option>
            ))}
          </select>
        </label>
        <label>
          <span class="expman-quiet">using its</span>
          <select name={`${name} by`} aria-label={`${name} using its`}>
            {[...new Set([now?.statistic ?? 'last', 'last', 'max', 'min'])].map((statistic) => (
              <option key={statistic} value={statistic}>
                {statistic} value
              </option>
            ))}
          </select>
        </label>
      </>
    );
  };
  return (
    <Form label="Rank" onSubmit={submit} onClose={onClose}>
      <p class="expman-quiet">
        Choose the metric that decides which trial is best. If you choose two, the Search pane shows
        their Pareto front.
      </p>
      {fields('Maximize', true)}
      {fields('Minimize', false)}
      <details open={new Set(run.objectives?.map(({ maximize }) => maximize)).size < count}>
        <summary>Two with the same direction</summary>
        {fields('Maximize too', true, 1)}
        {fields('Minimize too', false, 1)}
      </details>
    </Form>
  );
}

const Note = ({ run, notes }: FormProps) => <NoteBox notes={notes} subject={{ run }} />;

const FORMS = { Extend, Scale, Rank, 'Run again': RunAgain, Note };

export type FormName = keyof typeof FORMS;

export function RunForm({ name, ...props }: FormProps & { name: FormName }): ComponentChildren {
  const Chosen = FORMS[name];
  return <Chosen {...props} />;
}
