/** JupyterLab's own toolbar and buttons, at the top of each screen of the view. */
import { CommandToolbarButton, Toolbar } from '@jupyterlab/ui-components';
import { CommandRegistry } from '@lumino/commands';
import { MessageLoop } from '@lumino/messaging';
import { Widget } from '@lumino/widgets';
import type { HostToolbar, IconName, Tool } from '../view/services';
import { ICONS } from './services';

interface Shown {
  tool: Tool;
  button: Widget;
}

export class ScreenToolbar implements HostToolbar {
  readonly title = document.createElement('div');
  private readonly toolbar = new Toolbar();
  private readonly commands = new CommandRegistry();
  /** A button stays for as long as its tool does, so that it keeps the focus. */
  private readonly shown = new Map<IconName, Shown>();

  constructor(place: HTMLElement) {
    this.title.className = 'expman-title';
    this.toolbar.addItem('title', new Widget({ node: this.title }));
    // Widget.attach refuses a place that is not in the page yet, as a widget's often is.
    MessageLoop.sendMessage(this.toolbar, Widget.Msg.BeforeAttach);
    place.append(this.toolbar.node);
    MessageLoop.sendMessage(this.toolbar, Widget.Msg.AfterAttach);
  }

  show(before: Tool[], after: Tool[]): void {
    const tools = [...before, ...after];
    for (const [icon, { button }] of this.shown) {
      if (tools.some((tool) => tool.icon === icon)) continue;
      button.dispose();
      this.shown.delete(icon);
    }
    tools.forEach((tool, at) => this.put(tool, at < before.length ? at : at + 1));
  }

  dispose(): void {
    MessageLoop.sendMessage(this.toolbar, Widget.Msg.BeforeDetach);
    this.toolbar.node.remove();
    MessageLoop.sendMessage(this.toolbar, Widget.Msg.AfterDetach);
    this.toolbar.dispose();
  }

  private put(tool: Tool, index: number): void {
    const shown = this.shown.get(tool.icon) ?? this.add(tool, index);
    const isRenamed = shown.tool.label !== tool.label;
    shown.tool = tool;
    shown.button.node.setAttribute('aria-busy', String(!!tool.busy));
    if (isRenamed) this.commands.notifyCommandChanged(tool.icon);
  }

  private add(tool: Tool, index: number): Shown {
    const { commands } = this;
    const id = tool.icon;
    const options = { commands, id, ...(tool.opensMenu && { 'aria-haspopup': 'menu' as const }) };
    const shown = { tool, button: new CommandToolbarButton(options) };
    const command = commands.addCommand(id, {
      icon: ICONS[id],
      className: `expman-${id}-tool`,
      label: () => shown.tool.text ?? '',
      caption: () => shown.tool.label,
      execute: () => shown.tool.press(shown.button.node.firstElementChild as HTMLElement),
    });
    shown.button.disposed.connect(() => command.dispose());
    this.toolbar.insertItem(index, id, shown.button);
    this.shown.set(id, shown);
    return shown;
  }
}
