/** What the buttons do, the questions that they ask first, and the outcome that they show. */
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from './format';
import type { Bundle, Source } from './protocol';
import { type Question, useServices } from './services';

export type RunAction = 'download' | 'cleanup' | 'stop' | 'cancel' | 'resume' | 'delete';
export type TrialAction = 'download' | 'stop' | 'cancel' | 'restart' | 'discard';

export const LABELS: Record<RunAction | TrialAction, string> = {
  download: 'Download',
  cleanup: 'Clean up',
  stop: 'Stop',
  cancel: 'Cancel',
  resume: 'Resume',
  restart: 'Restart',
  discard: 'Discard',
  delete: 'Delete',
};

const WARNINGS: Partial<Record<RunAction | TrialAction, string>> = {
  cancel: 'Running trials are killed, and give no output. Finished trials are kept.',
  restart:
    'The trial runs again from the beginning. Its current result and checkpoints are no longer used.',
  discard: 'The trial no longer counts as a result. Clean up will delete its files without asking.',
  delete:
    'This deletes the run’s table, curves, logs, downloads and job folder. It cannot be undone.',
};

export const ON_OTHER_DATA = 'If you go on, the new rows get another version.';

export const clusterGone = (name: string) =>
  `The run’s cluster ${name} has no profile any more. Choose the cluster to use.`;

const LONGEST_NOTIFICATION = 140;

export interface Actions {
  busy: string;
  outcome: { text: string; failed?: boolean; code?: string } | null;
  /** With `choices`, each of those is a way to say yes. */
  question: (Question & { choices?: string[]; answer: (yes: boolean | string) => void }) | null;
  dismiss(): void;
  /** Do some work, showing that it goes on and then how it went. */
  attempt(busy: string, work: () => Promise<unknown>): void;
  /** Ask first, and do the work only on a yes. */
  confirmed(question: Question, work: () => Promise<unknown>): void;
  /** Put a cell in the notebook, or else show its code. */
  insert(cell: () => Promise<{ code: string; bundle?: Bundle }>): void;
  tell(text: string): void;
  onRun(action: RunAction): void;
  /** Resume, after saying that so many trials would fail again, and how to use a fix. */
  resumeUnfixed(failed: number): void;
  onTrial(action: TrialAction, trial: number): void;
}

/** `held` names a run that may be in another project. It can be canceled or cleaned up. */
export function useActions(
  source: Source,
  run: string,
  onChanged: () => void,
  held?: { key: string; project: string },
): Actions {
  const key = held?.key;
  const place = held ? ` in ${held.project}` : '';
  const [busy, setBusy] = useState('');
  const [outcome, setOutcome] = useState<Actions['outcome']>(null);
  const [question, setQuestion] = useState<Actions['question']>(null);

  const { confirm, notify, insertCell } = useServices();

  const ask = (asked: Question) => confirm?.(asked) ?? askHere(asked);

  const askHere = (asked: Question, choices?: string[]) =>
    new Promise<boolean | string>((answer) => setQuestion({ ...asked, choices, answer })).finally(
      () => setQuestion(null),
    );

  /** If work that queues jobs fails, and the run's cluster is gone, ask for another. */
  async function onSomeCluster<Reply>(verb: string, work: (cluster?: string) => Promise<Reply>) {
    try {
      return await work();
    } catch (error) {
      const form = await source.request('form', { run }).catch(() => null);
      if (!form?.is_cluster_gone) throw error;
      const names = (await source.request('clusters', {})).clusters.map(({ name }) => name);
      const [title, detail] = [`${verb} on which cluster?`, clusterGone(form.cluster)];
      const chosen = await askHere({ title, detail, accept: verb, decline: 'Not now' }, names);
      return typeof chosen === 'string' ? work(chosen) : {};
    }
  }

  function tell(text: string) {
    // A notification is cut short and soon goes, so a long text stays in the view.
    if (notify && text.length <= LONGEST_NOTIFICATION) notify(text);
    else setOutcome({ text });
  }

  async function attempt(label: string, work: () => Promise<unknown>) {
    setOutcome(null);
    setBusy(label);
    try {
      const text = ((await work()) as { message?: string } | undefined)?.message;
      if (text) tell(text);
    } catch (error) {
      setOutcome({ text: messageOf(error), failed: true });
    } finally {
      setBusy('');
      onChanged();
    }
  }

  function perform(
    action: RunAction | TrialAction,
    subject: string,
    work: () => Promise<{ message?: string }>,
  ) {
    const what = `${LABELS[action]} ${subject}`;
    const detail = WARNINGS[action];
    return attempt(`${what}…`, async () =>
      !detail || (await ask({ title: `${what}${place}?`, detail, accept: what })) ? work() : {},
    );
  }

  async function cleanUp() {
    const { cleaned, losses, total } = await source.request('cleanup', { run, key });
    if (!cleaned) {
      const trials = `${losses.length.toLocaleString()} ${losses.length === 1 ? 'trial' : 'trials'}`;
      const detail = `These files of ${trials} (${total}) have not been downloaded, and would be lost. The table, curves and logs are kept.`;
      const title = `Clean up ${run}${place}?`;
      if (!(await ask({ title, detail, items: losses, accept: 'Delete job folder' }))) return {};
      await source.request('cleanup', { run, key, force: true });
    }
    return { message: `Cleaned up ${run}${place}: its job folder is deleted.` };
  }

  const resume = () => onSomeCluster('Resume', resumeOn);

  async function resumeOn(cluster?: string) {
    const reply = await source.request('resume', { run, cluster });
    if (!reply.data_changed) return reply;
    const [title, accept] = [`Resume ${run} on changed data?`, 'Resume on the changed data'];
    const detail = `${reply.message} ${ON_OTHER_DATA}`;
    const isSure = await ask({ title, detail, accept, decline: 'Not now' });
    return isSure ? source.request('resume', { run, cluster, again: true }) : {};
  }

  async function resumeUnfixed(failed: number) {
    const name = /^[\w./-]+$/.test(run) ? run : JSON.stringify(run);
    const detail =
      `${failed} trial${failed > 1 ? 's' : ''} failed in your code. Resume runs the code as it was submitted, ` +
      'so the same error is likely. To use a fix, correct the function, then run this in its notebook:';
    const code = `%expman resume ${name} FUNCTION`;
    const title = `Resume ${run} with the same code?`;
    const accept = 'Resume with the same code';
    const isSure = await ask({ title, detail, code, accept, decline: 'Not now' });
    return isSure ? resume() : {};
  }

  return {
    tell,
    resumeUnfixed: (failed) => void attempt(`Resume ${run}…`, () => resumeUnfixed(failed)),
    busy,
    outcome,
    question,
    attempt,
    confirmed: (asked, work) =>
      void attempt(`${asked.accept}…`, async () => ((await ask(asked)) ? work() : {})),
    dismiss: () => setOutcome(null),
    insert: (get) =>
      attempt('Exporting…', async () => {
        const { code, bundle } = await get();
        if (!insertCell?.(code, bundle)) setOutcome({ text: 'Copy this into a notebook:', code });
      }),
    onRun: (action) =>
      void perform(action, run, () => {
        if (action === 'cleanup') return cleanUp();
        if (action === 'resume') return resume();
        return action === 'cancel'
          ? source.request(action, { run, key })
          : source.request(action, { run });
      }),
    onTrial: (action, trial) =>
      void perform(action, `trial ${trial}`, () => {
        if (action === 'download') return source.request(action, { run, trials: [trial] });
        if (action !== 'restart') return source.request(action, { run, trial });
        return onSomeCluster('Restart', (cluster) =>
          source.request(action, { run, trial, cluster }),
        );
      }),
  };
}

const LISTED_ITEMS = 200;

export function QuestionBody({ detail, code, items = [] }: Question) {
  return (
    <>
      <p>{detail}</p>
      {code && <pre class="expman-copy">{code}</pre>}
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
    const { title, accept, decline = 'Keep', choices, answer } = question;
    return (
      <div
        ref={element}
        class="expman-question"
        role="alertdialog"
        aria-label={title}
        onKeyDown={(event) => event.key === 'Escape' && (event.stopPropagation(), answer(false))}
      >
        <strong>{title}</strong>
        <QuestionBody {...question} />
        <div class="expman-buttons">
          <button class="expman-safe" onClick={() => answer(false)}>
            {decline}
          </button>
          {choices?.map((choice) => (
            <button key={choice} onClick={() => answer(choice)}>
              {accept} on {choice}
            </button>
          )) ?? (
            <button class="expman-danger" onClick={() => answer(true)}>
              {accept}
            </button>
          )}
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
