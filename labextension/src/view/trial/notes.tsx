/** Notes on runs and trials. What is typed stays in the browser until the project has it. */
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../format';
import type { RunTable, Source, TrialRow } from '../protocol';
import { load, store } from '../storage';

const STORED = 'notes-1';
const SAVE_AFTER_MS = 2000;

/** A trial, or without one the run itself. */
export interface Subject {
  run: RunTable;
  trial?: TrialRow;
}

interface Draft {
  run: string;
  trial?: number;
  text: string;
  /** The note that it is an edit of. */
  before: string;
  /** What someone else has saved since. */
  newer?: string;
  problem?: string;
}

type Drafts = Record<string, Draft>;

const keyOf = ({ run, trial }: Subject) => `${run.uid}:${trial?.number ?? ''}`;
const isSaved = ({ text, before }: Draft) => text.trim() === before;
const nameOf = ({ run, trial }: Draft) => (trial === undefined ? run : `${run}:${trial}`);

export type Notes = ReturnType<typeof useNotes>;

export function useNotes(source: Source, runs: RunTable[], onChanged: () => void) {
  const [drafts] = useState(() => {
    const stored = source.readOnly ? [] : Object.entries(load<Drafts>(STORED, {}));
    return new Map(stored.filter(([key]) => runs.some(({ uid }) => key.startsWith(`${uid}:`))));
  });
  const [, render] = useState({});
  const [saving] = useState(() => new Set<string>());
  const timer = useRef<number>();
  const edited = useRef('');

  function put(key: string, draft: Draft) {
    drafts.set(key, draft);
    const others = Object.entries(load<Drafts>(STORED, {})).filter(([other]) => other !== key);
    store(STORED, Object.fromEntries(isSaved(draft) ? others : [...others, [key, draft]]));
    render({});
  }

  async function save(key: string): Promise<void> {
    const draft = drafts.get(key);
    if (!draft || isSaved(draft) || draft.newer !== undefined || saving.has(key)) return;
    const { run, trial, text, before } = draft;
    const latest = () => ({ ...(drafts.get(key) ?? draft), problem: undefined });
    saving.add(key);
    try {
      const reply = await (trial === undefined
        ? source.request('annotate', { run, text, before })
        : source.request('note', { run, trial, text, before }));
      put(key, { ...latest(), ...(reply.saved ? { before: reply.text } : { newer: reply.text }) });
    } catch (failure) {
      return put(key, { ...latest(), problem: messageOf(failure) });
    } finally {
      saving.delete(key);
    }
    onChanged();
    if (latest().text !== text) await save(key);
  }
  const saveAll = () => [...drafts.keys()].forEach((key) => void save(key));

  useEffect(() => {
    // The new table has what was saved. What could not be saved is tried again.
    for (const [key, draft] of drafts)
      if (isSaved(draft) && key !== edited.current) {
        drafts.delete(key);
        render({});
      }
    saveAll();
  }, [runs]);

  return {
    problems: [...drafts.values()].map((draft) =>
      draft.newer !== undefined
        ? `Your note on ${nameOf(draft)} is not saved, because the note was changed elsewhere. Open the note to choose a version.`
        : draft.problem &&
          `The note on ${nameOf(draft)} is not saved yet. This browser keeps your text. Press Refresh to try again. ${draft.problem}`,
    ),
    of: (subject: Subject) => drafts.get(keyOf(subject)),
    type(subject: Subject, text: string, over?: string) {
      const { run, trial } = subject;
      const draft = drafts.get((edited.current = keyOf(subject)));
      const before = over ?? draft?.before ?? (trial ?? run).note;
      const newer = over === undefined ? draft?.newer : undefined;
      put(edited.current, { run: run.id, trial: trial?.number, text, before, newer });
      clearTimeout(timer.current);
      timer.current = window.setTimeout(saveAll, SAVE_AFTER_MS);
    },
    leave: () => ((edited.current = ''), saveAll()),
  };
}

export function NoteBox({ notes, subject }: { notes: Notes; subject: Subject }) {
  const draft = notes.of(subject);
  const text = draft?.text ?? (subject.trial ?? subject.run).note;
  const newer = draft?.newer;
  const settle = (chosen: string) => () => (notes.type(subject, chosen, newer), notes.leave());
  // Firefox does not blur an element that is removed.
  useEffect(() => () => notes.leave(), []);
  return (
    <>
      <textarea
        aria-label="Note"
        placeholder="Add a note"
        rows={Math.min(8, Math.max(subject.trial ? 1 : 4, text.split('\n').length))}
        value={text}
        maxLength={10_000}
        onInput={(event) => notes.type(subject, event.currentTarget.value)}
        onBlur={notes.leave}
      />
      {newer !== undefined && (
        <div class="expman-question" role="group" aria-label="A newer note">
          <p>
            {newer
              ? `This note was changed elsewhere. It now says:\n${newer}`
              : 'This note was removed elsewhere.'}
          </p>
          <div class="expman-buttons">
            {newer && <button onClick={settle(`${newer}\n${text}`)}>Keep both</button>}
            <button onClick={settle(text)}>Keep mine</button>
            <button onClick={settle(newer)}>Discard mine</button>
          </div>
        </div>
      )}
    </>
  );
}
