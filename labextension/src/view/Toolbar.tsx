/** The top line of a screen: the way back, a title, tools and a menu. */
import { type ComponentChildren, render } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Icon, IconButton, Menu, returningFocus } from './controls';
import { type HostToolbar, type Item, type Services, type Tool, useServices } from './services';

const MORE = 'More actions';

export function backTo(screen: string, press: () => void): Tool {
  return { icon: 'back', label: `Back to ${screen}`, text: screen, press };
}

export const isInToolbar = (element: Element) =>
  !!element.closest('.expman-hosted, .expman-toolbar');

/** A tool, where there may be none. */
export type Offered = Tool | false | undefined;

interface Props {
  back?: Offered;
  tools: Offered[];
  menu?: Item[][] | false;
  /** The title. */
  children: ComponentChildren;
}

/** The host's own toolbar, or else a plain one. */
export function Toolbar(props: Props) {
  const { addToolbar } = useServices();
  return addToolbar ? <Hosted {...props} add={addToolbar} /> : <Plain {...props} />;
}

function Hosted(props: Props & { add: NonNullable<Services['addToolbar']> }) {
  const { back, tools, menu, children, add } = props;
  const { showMenu } = useServices();
  const place = useRef<HTMLDivElement>(null);
  const toolbar = useRef<HostToolbar | null>(null);
  useLayoutEffect(() => {
    const added = (toolbar.current = add(place.current as HTMLElement));
    return () => (render(null, added.title), added.dispose());
  }, []);
  useLayoutEffect(() => {
    const added = toolbar.current as HostToolbar;
    const more: Offered = menu && {
      icon: 'more',
      label: MORE,
      opensMenu: true,
      press: (button) => showMenu?.(returningFocus(menu, button), button),
    };
    render(children, added.title);
    added.show(
      back ? [back] : [],
      [...tools, more].filter((tool) => !!tool),
    );
  });
  return <div ref={place} class="expman-hosted" />;
}

function Plain({ back, tools, menu, children }: Props) {
  return (
    <div class="expman-toolbar">
      {back && (
        <button
          class="expman-icon expman-back"
          title={back.label}
          onClick={({ currentTarget }) => back.press(currentTarget)}
        >
          <Icon name="back" />
          {back.text}
        </button>
      )}
      <div class="expman-title">{children}</div>
      {tools.map(
        (tool) =>
          tool && (
            <IconButton
              key={tool.icon}
              icon={tool.icon}
              label={tool.label}
              class={`expman-${tool.icon}-tool`}
              aria-busy={!!tool.busy}
              onClick={({ currentTarget }) => tool.press(currentTarget)}
            />
          ),
      )}
      {menu && <Menu label={MORE} groups={menu} />}
    </div>
  );
}
