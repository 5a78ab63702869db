/** What the buttons do, with the questions that they ask first. */
import { useState } from 'preact/hooks';
import { messageOf } from './format';
import type { Source } from './protocol';

export interface Question {
  title: string;
  detail: string;
  items?: string[];
  accept: string;
}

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
  cancel: 'What is running is killed, and has no output. What has finished is kept.',
  restart: 'It runs again from the beginning. Its present result and checkpoints no longer count.',
  discard: 'It leaves the results, and Clean up deletes its files without asking.',
  delete: 'Its table, curves, logs and downloads are deleted for good, with its job folder.',
};

export interface Actions {
  busy: string;
  outcome: { text: string; failed: boolean } | null;
  question: (Question & { answer: (yes: boolean) => void }) | null;
  dismiss(): void;
  onRun(action: RunAction): void;
  onTrial(action: TrialAction, trial: number): void;
}

export function useActions(source: Source, run: string, onChanged: () => void): Actions {
  const [busy, setBusy] = useState('');
  const [outcome, setOutcome] = useState<Actions['outcome']>(null);
  const [question, setQuestion] = useState<Actions['question']>(null);

  const ask = (asked: Question) =>
    new Promise<boolean>((answer) => setQuestion({ ...asked, answer })).finally(() =>
      setQuestion(null),
    );

  async function perform(
    action: RunAction | TrialAction,
    subject: string,
    work: () => Promise<{ message?: string }>,
  ) {
    const label = LABELS[action];
    const detail = WARNINGS[action];
    setOutcome(null);
    setBusy(`${label} ${subject}…`);
    try {
      if (
        detail &&
        !(await ask({ title: `${label} ${subject}?`, detail, accept: `${label} ${subject}` }))
      )
        return;
      const { message } = await work();
      if (message) setOutcome({ text: message, failed: false });
    } catch (error) {
      setOutcome({ text: messageOf(error), failed: true });
    } finally {
      setBusy('');
      onChanged();
    }
  }

  async function cleanUp() {
    const { cleaned, losses, total } = await source.request('cleanup', { run });
    if (!cleaned) {
      const detail = `This has not been downloaded, and would be lost (${total}). The table, curves and logs stay.`;
      const title = `Clean up ${run}?`;
      if (!(await ask({ title, detail, items: losses, accept: 'Delete job folder' }))) return {};
      await source.request('cleanup', { run, force: true });
    }
    return { message: `Cleaned up ${run}: its job folder is deleted.` };
  }

  return {
    busy,
    outcome,
    question,
    dismiss: () => setOutcome(null),
    onRun: (action) =>
      void perform(
        action,
        run,
        action === 'cleanup' ? cleanUp : () => source.request(action, { run }),
      ),
    onTrial: (action, trial) =>
      void perform(action, `trial ${trial}`, () =>
        action === 'download'
          ? source.request(action, { run, trials: [trial] })
          : source.request(action, { run, trial }),
      ),
  };
}
