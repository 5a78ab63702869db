/** The JupyterLab plugin. */
import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { INotebookTracker, NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { mountRun } from '../view/mount';
import { VERSION } from '../view/protocol';
import { lend, type Origin } from '../widget/host';
import { Dock } from './Dock';
import { onlyFor, restSource } from './rest';
import { Sidebar } from './Sidebar';

const OPEN = 'jupyter-expman:open';

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker | null,
  files: IDefaultFileBrowser | null,
  restorer: ILayoutRestorer | null,
  palette: ICommandPalette | null,
): void {
  const { serverSettings, contents } = app.serviceManager;
  const folderOf = (notebook: NotebookPanel) =>
    PathExt.dirname(contents.localPath(notebook.context.path));

  const sidebar = new Sidebar(serverSettings);
  app.shell.add(sidebar, 'left', { rank: 250 });
  restorer?.add(sidebar, sidebar.id);
  app.commands.addCommand(OPEN, {
    label: 'Show Experiments',
    execute: () => app.shell.activateById(sidebar.id),
  });
  palette?.addItem({ command: OPEN, category: 'Experiments' });

  const followFiles = () => sidebar.follow(contents.localPath(files?.model.path ?? ''));
  files?.model.pathChanged.connect(followFiles);
  notebooks?.currentChanged.connect((_, notebook) =>
    notebook ? sidebar.follow(folderOf(notebook)) : followFiles(),
  );
  NotebookActions.executed.connect((_, { cell }) => {
    if (cell.model.sharedModel.getSource().includes('expman')) sidebar.update();
  });

  const notebookOf = ({ kernelId }: Origin) =>
    notebooks?.find((panel) => panel.sessionContext.session?.kernel?.id === kernelId);
  const throughServer = (origin: Origin) => {
    const notebook = notebookOf(origin);
    return onlyFor(
      restSource(serverSettings, notebook ? folderOf(notebook) : ''),
      origin.id,
      origin.uid,
    );
  };
  const dock = new Dock();
  lend({
    version: VERSION,
    mountRun,
    throughServer,
    dock(source, origin) {
      dock.showRun(origin.id, source, throughServer(origin), notebookOf(origin)?.sessionContext);
      if (!dock.parent) app.shell.add(dock, 'right', { rank: 250 });
      app.shell.activateById(dock.id);
    },
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-expman:plugin',
  description: 'The Experiments sidebar.',
  autoStart: true,
  optional: [INotebookTracker, IDefaultFileBrowser, ILayoutRestorer, ICommandPalette],
  activate,
};

export default plugin;
