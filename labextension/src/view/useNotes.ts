/** Saves trials' notes. One that could not be saved is kept, and said so, even once its trial is closed. */
import { useState } from 'preact/hooks';
import { messageOf } from './format';
import type { Source } from './protocol';
import type { Row } from './sheet';

export type Notes = ReturnType<typeof useNotes>;

export function useNotes(source: Source, onChanged: () => void) {
  const [unsaved, setUnsaved] = useState<
    Partial<Record<string, { text: string; problem: string }>>
  >({});
  const keep = (id: string, draft?: { text: string; problem: string }) =>
    setUnsaved((before) => ({ ...before, [id]: draft }));
  return {
    problems: Object.values(unsaved).map((draft) => draft?.problem),
    of: (row: Row) => unsaved[row.id]?.text ?? row.trial.note,
    save({ id, run, trial }: Row, text: string) {
      if (text.trim() === trial.note) return keep(id);
      source.request('note', { run: run.id, trial: trial.number, text }).then(
        () => (keep(id), onChanged()),
        (failure) =>
          keep(id, {
            text,
            problem: `The note on ${id} is not saved yet. Open that trial, and leave its note again. ${messageOf(failure)}`,
          }),
      );
    },
  };
}
