/** Fetches the figures that are in sight, and keeps the latest ones for a slider that comes back. */
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../format';
import { type FigureContent, MAX_FETCHED_FIGURES, type Source } from '../protocol';

const KEPT_CHARACTERS = 64 << 20;

export interface Wanted {
  run: string;
  key: string;
}

const idOf = ({ run, key }: Wanted) => `${run} ${key}`;
const sizeOf = ({ png, plotly, text }: FigureContent) => (png ?? plotly ?? text ?? '').length;

/** One request is under way at a time, so the steps that a slider passes over are never fetched. */
export function useContents(source: Source, wanted: Wanted[], inputs: unknown[]) {
  const kept = useRef(new Map<string, FigureContent>()).current;
  const isBusy = useRef(false);
  const [, setReplies] = useState(0);

  // What could not be had is tried again after a refresh.
  useEffect(() => {
    for (const [id, { problem }] of kept) if (problem) kept.delete(id);
  }, inputs);

  function forgetOldest() {
    const inSight = new Set(wanted.map(idOf));
    let size = [...kept.values()].reduce((sum, content) => sum + sizeOf(content), 0);
    for (const [id, content] of kept)
      if (size > KEPT_CHARACTERS && !inSight.has(id)) {
        size -= sizeOf(content);
        kept.delete(id);
      }
  }

  async function fetch(run: string, keys: string[]) {
    isBusy.current = true;
    const found = await source.request('contents', { run, keys }).then(
      ({ contents }) => Object.entries(contents),
      (failure) => keys.map((key) => [key, { problem: messageOf(failure) }] as const),
    );
    forgetOldest();
    for (const [key, content] of found) kept.set(idOf({ run, key }), content);
    isBusy.current = false;
    setReplies((count) => count + 1);
  }

  useEffect(() => {
    const missing = wanted.filter((one) => !kept.has(idOf(one)));
    const run = missing[0]?.run;
    if (run === undefined || isBusy.current) return;
    const keys = missing.filter((one) => one.run === run).map(({ key }) => key);
    void fetch(run, keys.slice(0, MAX_FETCHED_FIGURES));
  });

  return (one: Wanted) => kept.get(idOf(one));
}
