/** What a header says of a run's results: its lead, the verdict on that, its budget, and what went wrong. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatValue } from '../format';
import { isLive, type RunTable } from '../protocol';

interface ClampedProps {
  name: string;
  text: string;
  role?: 'alert';
  children?: ComponentChildren;
}

/** A few lines of a text. A click, or Enter, shows all of it. */
function Clamped({ name, text, role, children }: ClampedProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <p
      class={name}
      {...{ role, title: text, tabIndex: 0 }}
      onClick={() => getSelection()?.isCollapsed !== false && setOpen(!isOpen)}
      onKeyDown={({ key }) => key === 'Enter' && setOpen(!isOpen)}
    >
      <span class={isOpen ? '' : 'expman-clamped'}>
        {children}
        {children && ' '}
        {text}
      </span>
    </p>
  );
}

/** The best trial, or where there are seeds the best mean. */
export function Lead({ run }: { run: RunTable }) {
  const text =
    run.lead?.replace(/^★ /, '').replace(run.verdict?.text ?? '', '') ||
    (run.best !== null &&
      `Trial ${run.best}: ${run.objective_label} ${formatValue(run.best_score)}`);
  return text ? (
    <Clamped name="expman-lead" text={text.trim()}>
      <span class="expman-star">★</span>
    </Clamped>
  ) : null;
}

/** Its answer comes first, since the names of settings can push the end out of sight. */
export function Verdict({ run: { verdict } }: { run: RunTable }) {
  return verdict ? (
    <Clamped name="expman-verdict" text={verdict.text}>
      <strong class={verdict.confirmed ? 'expman-complete' : 'expman-warned'}>
        {verdict.confirmed ? '✓ Confirmed.' : '! Not confirmed.'}
      </strong>
    </Clamped>
  ) : null;
}

export function Budget({ run: { budget = [] } }: { run: RunTable }) {
  return (
    <>
      {budget.map(({ text, share }, index) => (
        <p key={index} class="expman-budget">
          Used {text}
          <span
            class="expman-bar"
            role="meter"
            aria-label="Budget spent"
            aria-valuenow={Math.min(100, Math.round(100 * share))}
            aria-valuetext={text}
          >
            <span style={{ width: `${100 * share}%` }} />
          </span>
        </p>
      ))}
    </>
  );
}

/** Failures come first. */
export function Remarks({ run }: { run: RunTable }) {
  const { reason, remarks, problems, failures = 0 } = run;
  const isFault = run.status === 'error' || run.status === 'interrupted';
  const first = [isFault ? reason : '', ...remarks.slice(0, failures)];
  const texts = new Set([...first, reason, ...problems, ...remarks.slice(failures)]);
  texts.delete('');
  return (
    <>
      {[...texts].map((text) =>
        text === reason && isLive(run.status) ? (
          <Clamped key={text} name="expman-notice" text={text} />
        ) : (
          <Clamped
            key={text}
            name={`expman-problem ${first.includes(text) ? 'expman-failure' : ''}`}
            role={text === reason ? undefined : 'alert'}
            text={text}
          />
        ),
      )}
    </>
  );
}
