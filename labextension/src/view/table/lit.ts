/** The row that the pointer is on: in the table, in the legend or in a chart. */
import { useEffect, useState } from 'preact/hooks';

/** It is not a component's state, so that a hover renders only what lights up. */
export class Lit {
  readonly listeners = new Set<(id: string | null) => void>();
  /** Whether the table should bring the row into sight. */
  reveals = false;

  set(id: string | null, reveals = false): void {
    this.reveals = reveals;
    for (const listener of this.listeners) listener(id);
  }
}

export function useLit(lit: Lit): string | null {
  const [id, setId] = useState<string | null>(null);
  useEffect(() => {
    lit.listeners.add(setId);
    return () => void lit.listeners.delete(setId);
  }, [lit]);
  return id;
}
