/** JupyterLab's own dialogs, menus, icons, notifications and cells, for the view. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { ICodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import {
  caretLeftIcon,
  closeIcon,
  ellipsesIcon,
  launchIcon,
  MenuSvg,
  refreshIcon,
} from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import { mountQuestion, mountTensorBoard } from '../view/mount';
import type { Bundle, Source } from '../view/protocol';
import type { Item, Question, Services } from '../view/services';

export const ICONS = {
  back: caretLeftIcon,
  close: closeIcon,
  more: ellipsesIcon,
  refresh: refreshIcon,
  tab: launchIcon,
};

/** A menu holds only commands. So one command, which is in no palette, stands for every item. */
export function menuFor({ commands }: JupyterFrontEnd): Services['showMenu'] {
  const command = 'jupyter-expman:menu-item';
  const menu = new MenuSvg({ commands });
  let items: Item[] = [];
  const itemAt = (index: unknown): Item => items[Number(index)] ?? ['', false];
  commands.addCommand(command, {
    label: ({ index }) => itemAt(index)[0],
    isEnabled: ({ index }) => !!itemAt(index)[1],
    execute({ index }) {
      const [, act] = itemAt(index);
      if (act) act();
    },
  });
  return (groups, below) => {
    items = groups.flat();
    menu.clearItems();
    for (const group of groups) {
      menu.addItem({ type: 'separator' });
      for (const item of group) menu.addItem({ command, args: { index: items.indexOf(item) } });
    }
    const giveBack = () => (menu.aboutToClose.disconnect(giveBack), below.focus());
    const { left, bottom } = below.getBoundingClientRect();
    const open = () => (menu.open(left, bottom), menu.aboutToClose.connect(giveBack));
    // Nothing else shows in front of a chart that fills the screen.
    if (document.fullscreenElement) void document.exitFullscreen().then(open);
    else open();
  };
}

export async function confirm(question: Question): Promise<boolean> {
  const body = new Widget();
  body.addClass('expman-dialog');
  const unmount = mountQuestion(body.node, question);
  const buttons = [
    Dialog.cancelButton({ label: question.decline ?? 'Keep' }),
    Dialog.warnButton({ label: question.accept }),
  ];
  const { button } = await showDialog({ title: question.title, body, buttons, defaultButton: 0 });
  unmount();
  return button.accept;
}

/** The project is this folder, or one above it. No kernel is started, as the notebook is a record. */
export async function openNotebook(app: JupyterFrontEnd, folder: string, inProject: string) {
  const parts = folder.split('/').filter(Boolean);
  for (let depth = parts.length; depth >= 0 && !inProject.startsWith('/'); depth--) {
    const path = [...parts.slice(0, depth), inProject].join('/');
    if (await app.serviceManager.contents.get(path, { content: false }).catch(() => false)) {
      const kernelPreference = { shouldStart: false, autoStartDefault: false };
      await app.commands.execute('docmanager:open', { path, kernelPreference });
      return;
    }
  }
  throw new Error(`${inProject} is outside the folder that Jupyter serves. Use Save.`);
}

export function notify(text: string): void {
  Notification.success(text, { autoClose: 6000 });
}

export function insertCell(panel: NotebookPanel, code: string, output?: Bundle): void {
  const notebook = panel.content;
  const isEmpty =
    notebook.activeCell?.model.type === 'code' &&
    !notebook.activeCell.model.sharedModel.getSource();
  if (!isEmpty) NotebookActions.insertBelow(notebook);
  if (notebook.activeCell?.model.type !== 'code') NotebookActions.changeCellType(notebook, 'code');
  const cell = notebook.activeCell?.model as ICodeCellModel | undefined;
  cell?.sharedModel.setSource(code);
  if (output) cell?.outputs.add({ output_type: 'display_data', data: output, metadata: {} });
}

export async function showTensorBoard(source: Source, experiment: string): Promise<void> {
  const body = new Widget();
  body.addClass('expman-dialog');
  const unmount = mountTensorBoard(body.node, source, experiment);
  await showDialog({
    title: 'TensorBoard',
    body,
    buttons: [Dialog.cancelButton({ label: 'Close' })],
  });
  unmount();
}
