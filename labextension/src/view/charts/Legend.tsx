/** Names the plotted lines. Pointing at an entry lights its line and its row. */
import type { ComponentChildren } from 'preact';
import { type Lit, useLit } from '../table/lit';

export interface Entry {
  /** Of its row. */
  id: string;
  color: string | undefined;
  /** Its name, and then all its settings. */
  label: string[];
  /** What it shows of those. */
  shown: string[];
}

interface Props {
  entries: Entry[];
  lit: Lit;
  onSelect?: (id: string) => void;
  children?: ComponentChildren;
}

export function Legend({ entries, lit, onSelect, children }: Props) {
  const litId = useLit(lit);
  const longest = Math.max(0, ...entries.map(({ shown }) => shown.join(', ').length));
  return (
    <div
      class="expman-legend"
      role="group"
      aria-label="Legend"
      style={{ '--expman-letters': longest }}
    >
      {children}
      {entries.map(({ id, color, label, shown: [name, ...settings] }) => (
        <button
          key={id}
          tabIndex={-1}
          title={label.join('\n')}
          class={id === litId ? 'expman-lit' : ''}
          onPointerEnter={() => lit.set(id, true)}
          onPointerLeave={() => lit.set(null)}
          onClick={() => onSelect && (lit.set(null), onSelect(id))}
        >
          <span style={{ background: color }} />
          {name}
          {settings.length > 0 && <small>{settings.join(', ')}</small>}
        </button>
      ))}
    </div>
  );
}
