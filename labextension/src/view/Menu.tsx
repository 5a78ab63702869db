/** A short menu of things to do. */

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
