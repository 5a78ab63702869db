/** A form that sends one request, and shows why that failed. */
import type { ComponentChildren, JSX } from 'preact';
import { useId, useState } from 'preact/hooks';
import { Breakable, Problems } from '../controls';
import { messageOf } from '../format';
import type { RunTable, Source } from '../protocol';
import type { Notes } from '../trial/notes';

export interface FormProps {
  source: Source;
  run: RunTable;
  notes: Notes;
  /** `id` is that of a new run. */
  onDone: (message: string, id?: string) => void;
  onClose: () => void;
}

interface Props {
  label: string;
  /** `typed` gives a field's text by its name. */
  onSubmit: (typed: (name: string) => string) => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
}

export function Form({ label, onSubmit, onClose, children }: Props) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState('');
  async function submit(data: FormData) {
    setBusy(true);
    setError(
      await onSubmit((name) => String(data.get(name) ?? '').trim()).then(() => '', messageOf),
    );
    setBusy(false);
  }
  return (
    <form
      class="expman-form"
      onSubmit={(event) => (event.preventDefault(), void submit(new FormData(event.currentTarget)))}
    >
      {children}
      <div class="expman-stack expman-submit">
        <Problems texts={[error]} />
        <div class="expman-buttons">
          <button class="expman-primary" disabled={busy}>
            {busy ? 'Sending…' : label}
          </button>
          <button type="button" onClick={onClose}>
            Cancel
          </button>
        </div>
      </div>
    </form>
  );
}

/** In a narrow form, a longer label stands above its field. */
const LONGEST_BESIDE = 13;

type FieldProps = { label: string; hint?: string } & JSX.IntrinsicElements['input'];

export function Field({ label, hint, ...input }: FieldProps) {
  const id = useId();
  return (
    <>
      <label class={label.length > LONGEST_BESIDE ? 'expman-long' : ''}>
        <span>
          <Breakable name={label} />
        </span>
        <input spellcheck={false} aria-describedby={hint && id} {...input} />
      </label>
      {hint && (
        <small id={id} class="expman-hint">
          {hint}
        </small>
      )}
    </>
  );
}
