/** The parts that screens are built from: panels, tabs, and a divider to drag. */
import { type ComponentChildren, createContext, type RefObject } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { backTo, type Offered, Toolbar } from './Toolbar';

/** An element's width and height. While it is hidden, they stay as they last were. */
export function useSize(element: RefObject<HTMLElement>): [number, number] {
  const [width, setWidth] = useState(0);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const box = element.current as HTMLElement;
    const measure = () =>
      box.clientWidth && (setWidth(box.clientWidth), setHeight(box.clientHeight));
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return [width, height];
}

/** Whether an element has room for parts side by side. Null until that is known. */
export function useIsWide(element: RefObject<HTMLElement>, from: number): boolean | null {
  const [isWide, setWide] = useState<boolean | null>(null);
  useLayoutEffect(() => {
    const box = element.current as HTMLElement;
    const measure = () => box.clientWidth && setWide(box.clientWidth >= from);
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return isWide;
}

interface PanelProps {
  label: string;
  title?: ComponentChildren;
  /** Where it covers another screen: that screen's name. */
  back?: string | false;
  refresh?: Offered;
  onClose: () => void;
  children: ComponentChildren;
}

/** What opened a panel that has only just closed. A panel that replaces it goes back there. */
let lastOpener: HTMLElement | null = null;

const isFocusLost = () => !document.activeElement || document.activeElement === document.body;

/** It takes the focus if the user opened it, and gives the focus back when it closes. */
function useFocusWhileOpen(element: RefObject<HTMLElement>): void {
  const [opener] = useState(() =>
    isFocusLost() ? lastOpener : (document.activeElement as HTMLElement),
  );
  useLayoutEffect(() => {
    const own = element.current as HTMLElement;
    const view = own.closest<HTMLElement>('.expman');
    const around = own.parentElement?.closest<HTMLElement>('.expman-side');
    // Within a panel, the button that opened it may have given way to it.
    if (!view || !(around ?? view.contains(opener))) return;
    if (!own.contains(document.activeElement)) own.focus({ preventScroll: true });
    own.firstElementChild?.scrollIntoView({ block: 'nearest' });
    return () => {
      lastOpener = opener;
      setTimeout(() => {
        lastOpener = null;
        for (const next of [opener, around])
          if (isFocusLost()) next?.focus({ preventScroll: true });
        if (isFocusLost()) view.querySelector<HTMLElement>('.expman-table, .expman-runs')?.focus();
      });
    };
  }, []);
}

/** A listener for keys, which keeps an Escape from all that lies around. */
export const onEscape = (act: () => void) => (event: KeyboardEvent) => {
  if (event.key !== 'Escape') return;
  event.stopPropagation();
  if (!event.isComposing && !event.repeat) act();
};

/** How to close each part that is open within a panel, the latest last. */
const OpenWithin = createContext<RefObject<() => void>[] | null>(null);

/** A screen of its own. Escape closes what is open within it, and then the panel. */
export function Panel({ label, title = label, back, refresh, onClose, children }: PanelProps) {
  const panel = useRef<HTMLElement>(null);
  const [within] = useState<RefObject<() => void>[]>([]);
  useFocusWhileOpen(panel);
  return (
    <section
      ref={panel}
      class="expman-side"
      aria-label={label}
      tabIndex={-1}
      onKeyDown={onEscape(() => (within.at(-1)?.current ?? onClose)())}
    >
      <Toolbar
        back={!!back && backTo(back, onClose)}
        tools={[refresh, !back && { icon: 'close', label: 'Close', press: onClose }]}
      >
        <h3>{title}</h3>
      </Toolbar>
      <div class="expman-body expman-stack">
        <OpenWithin.Provider value={within}>{children}</OpenWithin.Provider>
      </div>
    </section>
  );
}

/** A part that opens within a screen, such as a cluster's form. Escape closes only that part. */
export function Inner({ onClose, children }: Pick<PanelProps, 'onClose' | 'children'>) {
  const part = useRef<HTMLDivElement>(null);
  const close = useRef(onClose);
  close.current = onClose;
  const within = useContext(OpenWithin);
  useFocusWhileOpen(part);
  useLayoutEffect(() => {
    within?.push(close);
    return () => void within?.splice(within.indexOf(close), 1);
  }, []);
  return (
    <div ref={part} tabIndex={-1} onKeyDown={onEscape(onClose)}>
      {children}
    </div>
  );
}

interface TabsProps {
  names: string[];
  current: string | undefined;
  onChoose: (name: string) => void;
}

export function Tabs({ names, current, onChoose }: TabsProps) {
  function onKeyDown(event: KeyboardEvent) {
    const at = names.indexOf(current ?? '');
    const next = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    const index = (next + names.length) % names.length;
    onChoose(names[index] as string);
    ((event.currentTarget as HTMLElement).children[index] as HTMLElement).focus();
  }
  return (
    <div class="expman-tabs" role="tablist" onKeyDown={onKeyDown}>
      {names.map((name) => (
        <button
          key={name}
          role="tab"
          aria-selected={name === current}
          tabIndex={name === current ? 0 : -1}
          onClick={() => onChoose(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

/** `share` is the percentage of its parent's height that lies above it. */
export function Divider({ share, onMove }: { share: number; onMove: (share: number) => void }) {
  const move = (to: number) => onMove(Math.round(Math.max(15, Math.min(85, to))));
  return (
    <div
      class="expman-divider"
      role="separator"
      aria-label="Height of the table"
      aria-valuenow={share}
      tabIndex={0}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={({ currentTarget: divider, pointerId, clientY }) => {
        if (!divider.hasPointerCapture(pointerId)) return;
        const { top, height } = (divider.parentElement as HTMLElement).getBoundingClientRect();
        move((100 * (clientY - top)) / height);
      }}
      onKeyDown={(event) => {
        const step = { ArrowDown: 5, ArrowUp: -5 }[event.key];
        if (!step) return;
        event.preventDefault();
        move(share + step);
      }}
    />
  );
}
