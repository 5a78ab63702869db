/** A form that sends one request, and shows why that failed. */
import type { ComponentChildren, JSX, RefObject } from 'preact';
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

/** Gives a field's text by its name. */
export interface Typed {
  (name: string): string;
  has(name: string): boolean;
}

export function typedIn(form: HTMLFormElement): Typed {
  const data = new FormData(form);
  const typed = (name: string) => String(data.get(name) ?? '').trim();
  return Object.assign(typed, { has: (name: string) => data.has(name) });
}

interface Props {
  label: string;
  onSubmit: (typed: Typed) => Promise<unknown>;
  onClose: () => void;
  onEdit?: () => void;
  /** What stays in sight above the buttons. It is told why the request was refused, if it was. */
  summary?: (refusal: string) => ComponentChildren;
  element?: RefObject<HTMLFormElement>;
  children: ComponentChildren;
}

export function Form({ label, onSubmit, onClose, onEdit, summary, element, children }: Props) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState('');
  const [isEdited, setEdited] = useState(false); // since the request, whose refusal may no longer hold
  async function submit(form: HTMLFormElement) {
    if (busy) return;
    setBusy(true);
    setError('');
    setEdited(false);
    setError(await onSubmit(typedIn(form)).then(() => '', messageOf));
    setBusy(false);
  }
  return (
    <form
      ref={element}
      class="expman-form"
      onInput={() => (setEdited(true), onEdit?.())}
      data-edited={isEdited}
      onSubmit={(event) => (event.preventDefault(), void submit(event.currentTarget))}
    >
      {children}
      <div class="expman-stack expman-submit">
        {summary?.(error)}
        <Problems texts={[error]} />
        <div class="expman-buttons">
          {/* A button that is really disabled loses the focus. */}
          <button class="expman-primary" aria-disabled={busy}>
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

/** `offers` are values to choose from. Any other can be typed. */
type FieldProps = {
  label: string;
  hint?: string;
  offers?: string[];
} & JSX.IntrinsicElements['input'];

export function Field({ label, hint, offers, ...input }: FieldProps) {
  const id = useId();
  return (
    <>
      <label
        class={label.length > LONGEST_BESIDE && input.type !== 'checkbox' ? 'expman-long' : ''}
      >
        <span>
          <Breakable name={label} />
        </span>
        <input
          spellcheck={false}
          aria-describedby={hint && id}
          list={offers?.length ? `${id}-offers` : undefined}
          {...input}
        />
      </label>
      {!!offers?.length && (
        <datalist id={`${id}-offers`}>
          {offers.map((offer) => (
            <option key={offer} value={offer} />
          ))}
        </datalist>
      )}
      {hint && (
        <small id={id} class="expman-hint">
          {hint}
        </small>
      )}
    </>
  );
}

type ChoiceProps = {
  label: string;
  /** Each is a value, or a value with its label. */
  choices: (string | [string, string])[];
  /** The one that is chosen at first. */
  first?: string;
} & JSX.IntrinsicElements['select'];

export function Choice({ label, choices, first, ...select }: ChoiceProps) {
  const pairs = choices.map((one) => (typeof one === 'string' ? [one, one] : one));
  return (
    <label>
      {label}
      <select aria-label={label} {...select}>
        {pairs.map(([value, text]) => (
          <option key={value} {...{ value, defaultSelected: value === first }}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
