/** What the browser keeps of the view: how each run's table was left, and notes not saved yet. */
import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';

type Area = 'localStorage' | 'sessionStorage';

const PREFIX = 'jupyter-expman:';
const MAX_SCOPES = 100;
/** It stands in where a page may not store, as in a sandboxed frame, or its storage is full. */
const unstored = new Map<string, unknown>();

export function load<T>(key: string, otherwise: T, area: Area = 'localStorage'): T {
  if (unstored.has(key)) return unstored.get(key) as T;
  try {
    return (JSON.parse(window[area].getItem(PREFIX + key) ?? 'null') as T | null) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function store(key: string, value: unknown, area: Area = 'localStorage'): void {
  try {
    window[area].setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    unstored.set(key, value);
  }
}

type Scopes = [scope: string, values: Record<string, unknown>][];

/** Names the runs that are shown. Without one, as in a report, nothing is kept. */
export const Scope = createContext<string | null>(null);

/** The host raises it whenever the view comes back into sight. Another view may have changed things since. */
export const Visits = createContext(0);

/** Like `useState`, but it comes back whenever the same runs are shown again. */
export function useKept<T>(name: string, initial: T): [T, (next: T) => void] {
  const scope = useContext(Scope);
  const scopes = () => load<Scopes>('views-1', []);
  const own = (all: Scopes) => all.find(([other]) => other === scope)?.[1] ?? {};
  const read = () => ((scope && own(scopes())[name]) as T | null) ?? initial;
  const [value, setValue] = useState(read);
  useEffect(() => {
    if (scope) setValue((now) => (JSON.stringify(now) === JSON.stringify(read()) ? now : read()));
  }, [useContext(Visits)]);
  return [
    value,
    (next) => {
      setValue(next);
      if (!scope) return;
      const all = scopes();
      const others = all.filter(([other]) => other !== scope).slice(0, MAX_SCOPES - 1);
      store('views-1', [[scope, { ...own(all), [name]: next }], ...others]);
    },
  ];
}
