/** The question, the progress or the outcome of what a button started. */
import { useEffect, useRef } from 'preact/hooks';
import type { Actions } from './actions';
import type { Question } from './services';

const LISTED_ITEMS = 200;

export function QuestionBody({ detail, items = [] }: Question) {
  return (
    <>
      <p>{detail}</p>
      {items.length > 0 && (
        <ul class="expman-items">
          {items.slice(0, LISTED_ITEMS).map((item) => (
            <li key={item}>{item}</li>
          ))}
          {items.length > LISTED_ITEMS && <li>…and {items.length - LISTED_ITEMS} more trials</li>}
        </ul>
      )}
    </>
  );
}

export function Feedback({ actions }: { actions: Actions }) {
  const { question, busy, outcome } = actions;
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    element.current?.scrollIntoView({ block: 'nearest' });
    // The safe answer has the focus.
    element.current?.querySelector<HTMLElement>('.expman-safe')?.focus();
  }, [question, outcome]);

  if (question) {
    const { title, accept, answer } = question;
    return (
      <div
        ref={element}
        class="expman-question"
        role="alertdialog"
        aria-label={title}
        onKeyDown={(event) => event.key === 'Escape' && answer(false)}
      >
        <strong>{title}</strong>
        <QuestionBody {...question} />
        <div class="expman-buttons">
          <button class="expman-safe" onClick={() => answer(false)}>
            Keep
          </button>
          <button class="expman-danger" onClick={() => answer(true)}>
            {accept}
          </button>
        </div>
      </div>
    );
  }
  if (busy)
    return (
      <p class="expman-notice" role="status">
        {busy}
      </p>
    );
  return (
    outcome && (
      <div
        ref={element}
        class={outcome.failed ? 'expman-problem' : 'expman-notice'}
        role={outcome.failed ? 'alert' : 'status'}
      >
        <button class="expman-close" aria-label="Dismiss" onClick={actions.dismiss}>
          ×
        </button>
        {outcome.text}
        {outcome.code && <pre class="expman-copy">{outcome.code}</pre>}
      </div>
    )
  );
}

export function Problems({ texts }: { texts: (string | null | undefined)[] }) {
  return (
    <>
      {[...new Set(texts)].filter(Boolean).map((text) => (
        <p key={text} class="expman-problem" role="alert">
          {text}
        </p>
      ))}
    </>
  );
}
