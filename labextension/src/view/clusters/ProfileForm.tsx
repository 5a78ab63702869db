/** The form for a cluster's profile. The keys that it lacks stay in the file as they are. */
import { useState } from 'preact/hooks';
import { Problems } from '../controls';
import { messageOf } from '../format';
import type { Cluster, Source } from '../protocol';

interface Field {
  key: string;
  hint: string;
  choices?: string[];
  lines?: boolean;
}

const fieldsWith = (schedulers: string[]): Field[] => [
  { key: 'scheduler', hint: '', choices: schedulers },
  { key: 'queue', hint: 'the site’s default' },
  { key: 'account', hint: 'the site’s default' },
  { key: 'cores', hint: 'per worker' },
  { key: 'memory', hint: 'such as 16GB' },
  { key: 'gpus', hint: 'such as 1, or a100:2' },
  { key: 'walltime', hint: 'such as 4h' },
  { key: 'scratch', hint: 'for job folders' },
  { key: 'allocation', hint: 'jobs', choices: ['jobs', 'single'] },
  { key: 'ssh', hint: 'if Jupyter is elsewhere' },
  { key: 'python', hint: 'on the cluster' },
  { key: 'workdir', hint: 'on the cluster' },
  { key: 'job_script_prologue', hint: 'such as module load cuda', lines: true },
  { key: 'job_extra_directives', hint: 'such as --qos=long', lines: true },
];

const asText = (value: string | string[] | undefined) => [value ?? ''].flat().join('\n');

function toValue({ key, lines }: Field, text: string) {
  if (!text.trim()) return null;
  if (lines) return text.split('\n').filter((line) => line.trim());
  return ['cores', 'gpus'].includes(key) && /^\s*\d+\s*$/.test(text) ? Number(text) : text.trim();
}

interface Props {
  source: Source;
  file: string;
  schedulers: string[];
  /** The one to edit. Without it the form adds one, under a name that is not `taken`. */
  cluster?: Cluster;
  taken?: string[];
  onSaved: () => void;
  onClose: () => void;
}

export function ProfileForm(props: Props) {
  const { source, file, cluster, taken, onSaved, onClose } = props;
  const fields = fieldsWith(props.schedulers);
  const [error, setError] = useState('');

  async function save(form: HTMLFormElement) {
    const data = new FormData(form);
    const typed = (key: string) => String(data.get(key));
    const name = cluster?.name ?? typed('name').trim();
    if (taken?.includes(name))
      return setError(`There is a cluster ${name} already. Edit that one.`);
    const changed = fields.filter(({ key }) => typed(key) !== asText(cluster?.own[key]));
    const changes = changed.map((field) => [field.key, toValue(field, typed(field.key))]);
    try {
      await source.request('profile', { name, changes: Object.fromEntries(changes) });
      onSaved();
      onClose();
    } catch (failure) {
      setError(messageOf(failure));
    }
  }

  return (
    <form
      class="expman-form"
      onSubmit={(event) => (event.preventDefault(), void save(event.currentTarget))}
    >
      {!cluster && (
        <label>
          name <input name="name" required placeholder="such as hpc" autoFocus />
        </label>
      )}
      {fields.map(({ key, hint, choices, lines }) => {
        const own = asText(cluster?.own[key]);
        const inherited = (!own && asText(cluster?.settings[key])) || hint;
        const input = { name: key, defaultValue: own, placeholder: inherited, spellcheck: false };
        return (
          <label key={key} class={lines ? 'expman-lines' : ''}>
            {key}
            {choices ? (
              <select name={key}>
                {!own && inherited && <option value="">{inherited}</option>}
                {[...new Set([own, ...choices])]
                  .filter((choice) => choice && (own || choice !== inherited))
                  .map((choice) => (
                    <option key={choice}>{choice}</option>
                  ))}
              </select>
            ) : lines ? (
              <textarea rows={2} {...input} />
            ) : (
              <input {...input} />
            )}
          </label>
        );
      })}
      <p class="expman-quiet">
        The profile is saved in {file}. You can add other keys in that file.
      </p>
      <Problems texts={[error]} />
      <div class="expman-buttons">
        <button class="expman-primary">Save</button>
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  );
}
