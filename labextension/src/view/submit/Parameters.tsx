/** A field for each parameter's values, and a way to name further parameters. */
import { useState } from 'preact/hooks';
import type { RunForm } from '../protocol';
import { Field, type Typed } from '../runs/Form';

/** The values of each parameter that has any, by its name. */
export function paramsIn({ params }: RunForm, typed: Typed): Record<string, string> {
  const pairs = params.map(([name]): [string, string] => [name, typed(`param ${name}`)]);
  for (let n = 0; typed.has(`name ${n}`); n++)
    pairs.push([typed(`name ${n}`), typed(`values ${n}`)]);
  const filled = pairs.filter(([, values]) => values);
  const names = new Set<string>();
  for (const [name, values] of filled) {
    if (!name) throw new Error(`Give the parameter with the values ${values} a name.`);
    if (names.has(name))
      throw new Error(`${name} is given twice. Put all its values in one field.`);
    names.add(name);
  }
  return Object.fromEntries(filled);
}

interface Props {
  form: RunForm;
  /** The fields start empty, and take further values. */
  adding?: boolean;
}

export function Parameters({ form, adding }: Props) {
  const [others, setOthers] = useState(0);
  function placeholder(name: string, values: string, fallback: string | null) {
    const now = adding ? values || fallback : fallback;
    if (now) return adding ? `now: ${now}` : now;
    return now === null ? 'needs a value' : name === 'seed' ? 'such as 0..4' : '';
  }
  return (
    <>
      {form.params.map(([name, values, fallback]) => (
        <Field
          key={name}
          label={name}
          name={`param ${name}`}
          defaultValue={adding ? '' : values}
          placeholder={placeholder(name, values, fallback)}
          title={fallback ? `Default: ${fallback}` : undefined}
        />
      ))}
      {Array.from({ length: others }, (_, n) => (
        <div key={n} class="expman-pair">
          <input
            name={`name ${n}`}
            aria-label={`Name of parameter ${n + 1}`}
            placeholder="name"
            spellcheck={false}
            ref={n === others - 1 ? focusOnce : undefined}
          />
          <input
            name={`values ${n}`}
            aria-label={`Values of parameter ${n + 1}`}
            placeholder="values"
            spellcheck={false}
          />
        </div>
      ))}
      {form.takes_any && (
        <button type="button" class="expman-add" onClick={() => setOthers(others + 1)}>
          Add a parameter
        </button>
      )}
    </>
  );
}

/** Being the same function each time, it is called only for a new element. */
const focusOnce = (input: HTMLInputElement | null) => void setTimeout(() => input?.focus());
