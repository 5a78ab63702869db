/** JupyterLab's own dialogs, notifications and cells, for the view. */
import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { ICodeCellModel } from '@jupyterlab/cells';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { Widget } from '@lumino/widgets';
import { mountQuestion, mountTensorBoard } from '../view/mount';
import type { Bundle, Source } from '../view/protocol';
import type { Question } from '../view/services';

export async function confirm(question: Question): Promise<boolean> {
  const body = new Widget();
  body.addClass('expman-dialog');
  const unmount = mountQuestion(body.node, question);
  const buttons = [
    Dialog.cancelButton({ label: 'Keep' }),
    Dialog.warnButton({ label: question.accept }),
  ];
  const { button } = await showDialog({ title: question.title, body, buttons, defaultButton: 0 });
  unmount();
  return button.accept;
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
