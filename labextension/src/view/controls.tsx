/** Small parts that every screen uses: icon buttons, a menu, a list of facts, and problems. */
import { Fragment, type JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type IconName, type Item, useServices } from './services';

const GLYPHS: Record<IconName, string> = {
  back: '‹',
  close: '×',
  more: '⋯',
  refresh: '⟳',
  tab: '↗',
};

/** The host's own icon, or else a character. */
export function Icon({ name }: { name: IconName }) {
  const svg = useServices().icons?.[name].svgstr;
  return svg ? (
    <span class="expman-picture" aria-hidden="true" dangerouslySetInnerHTML={{ __html: svg }} />
  ) : (
    <span class="expman-picture" aria-hidden="true">
      {GLYPHS[name]}
    </span>
  );
}

type ButtonProps = JSX.IntrinsicElements['button'];

export function IconButton(props: { icon: IconName; label: string } & ButtonProps) {
  const { icon, label, ...rest } = props;
  return (
    <button
      type="button"
      title={label}
      aria-label={label}
      {...rest}
      class={`expman-icon ${String(rest.class ?? '')}`}
    >
      <Icon name={icon} />
    </button>
  );
}

interface MenuProps {
  label: string;
  /** Each list is one group. */
  groups: Item[][];
  /** Show the label on the button, and not three dots. */
  worded?: boolean;
}

/** The groups that have items. Whatever an item opens gives the focus back to the menu's button. */
export function returningFocus(groups: Item[][], button: HTMLElement | null): Item[][] {
  return groups
    .filter((items) => items.length)
    .map((items) => items.map(([name, act]) => [name, act && (() => (button?.focus(), act()))]));
}

/** The host's own menu, or else a plain one. */
export function Menu({ label, worded, groups }: MenuProps) {
  const { showMenu } = useServices();
  const button = useRef<HTMLElement | null>(null);
  const [isOpen, setOpen] = useState(false);
  const opener: ButtonProps = {
    'aria-haspopup': 'menu',
    onClick({ currentTarget }) {
      button.current = currentTarget;
      if (showMenu) showMenu(returningFocus(groups, currentTarget), currentTarget);
      else setOpen(!isOpen);
    },
  };
  return (
    <span
      class="expman-menu"
      onFocusOut={({ currentTarget, relatedTarget }) =>
        currentTarget.contains(relatedTarget as Node | null) || setOpen(false)
      }
    >
      {worded ? (
        <button {...opener}>{label}</button>
      ) : (
        <IconButton {...opener} icon="more" label={label} />
      )}
      {isOpen && (
        <PlainMenu
          groups={returningFocus(groups, button.current)}
          onClose={() => (button.current?.focus(), setOpen(false))}
        />
      )}
    </span>
  );
}

function PlainMenu({ groups, onClose }: { groups: Item[][]; onClose: () => void }) {
  const menu = useRef<HTMLDivElement>(null);
  const items = () => [...(menu.current?.querySelectorAll<HTMLElement>('button:enabled') ?? [])];
  useLayoutEffect(() => items()[0]?.focus(), []);
  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const at = items().indexOf(event.target as HTMLElement);
    if (move)
      items()
        .at((at + move) % items().length)
        ?.focus();
    else if (event.key === 'Escape') onClose();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  return (
    <div ref={menu} role="menu" onKeyDown={onKeyDown}>
      {groups.map((group, index) => (
        <div key={index} role="group">
          {group.map(([name, act]) => (
            <button
              key={name}
              role="menuitem"
              disabled={!act}
              onClick={() => (onClose(), act && act())}
            >
              {name}
            </button>
          ))}
        </div>
      ))}
    </div>
  );
}

/** A long name, which may break after a dot, a slash or an underscore. */
export function Breakable({ name }: { name: string }) {
  return <>{name.split(/(?<=[._/])/).flatMap((part, n) => (n ? [<wbr key={n} />, part] : part))}</>;
}

export function Facts({ facts }: { facts: [string, string][] }) {
  return (
    <dl class="expman-facts">
      {facts.map(([name, text], index) => (
        <Fragment key={index}>
          <dt>
            <Breakable name={String(name)} />
          </dt>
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
