/** Small parts that every screen uses: a menu, a list of facts, and problems. */
import { Fragment } from 'preact';

export type Item = [label: string, act: (() => void) | false];

export function Menu({ label, items }: { label: string; items: Item[] }) {
  return (
    <select
      class="expman-menu"
      aria-label={label}
      onChange={({ currentTarget: menu }) => {
        const act = items[menu.selectedIndex - 1]?.[1];
        menu.selectedIndex = 0;
        if (act) act();
      }}
    >
      <option hidden>{label}</option>
      {items.map(([name, act]) => (
        <option key={name} disabled={!act}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function Facts({ facts }: { facts: [string, string][] }) {
  return (
    <dl class="expman-facts">
      {facts.map(([name, text]) => (
        <Fragment key={name}>
          <dt title={name}>{name}</dt>
          <dd>{text}</dd>
        </Fragment>
      ))}
    </dl>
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
