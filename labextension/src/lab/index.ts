/** The JupyterLab plugin. Notebook 7 lacks some of what it can use, so all of that is optional. */
import {
  ILabShell,
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { INotebookTracker, NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { mountRuns } from '../view/mount';
import { VERSION } from '../view/protocol';
import type { Preferences, Services } from '../view/services';
import { lend, type Origin } from '../widget/host';
import { addCellRenderer } from './CellView';
import { CellViews } from './cellViews';
import { Dock } from './Dock';
import { flaskIcon } from './icon';
import { ProjectPanel } from './ProjectPanel';
import { addReportRenderer } from './renderer';
import { onlyFor, restSource } from './rest';
import {
  confirm,
  ICONS,
  insertCell,
  menuFor,
  notify,
  openNotebook,
  showTensorBoard,
} from './services';
import { addTabs, OPEN_TAB } from './tabs';
import { ScreenToolbar } from './toolbar';

const ID = 'jupyter-expman:plugin';
const OPEN = 'jupyter-expman:open';
const NEW_RUN = 'jupyter-expman:new-run';
const NEW_RUN_OF_FILE = 'jupyter-expman:new-run-of-file';
const REFRESH = 'jupyter-expman:refresh';

async function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker | null,
  files: IDefaultFileBrowser | null,
  restorer: ILayoutRestorer | null,
  palette: ICommandPalette | null,
  registry: ISettingRegistry | null,
  labShell: ILabShell | null,
  rendermime: IRenderMimeRegistry | null,
): Promise<void> {
  const { serverSettings, contents } = app.serviceManager;
  /** A trial's executed copy belongs to the project whose store it is in. */
  const folderOf = (notebook: NotebookPanel) =>
    PathExt.dirname(contents.localPath(notebook.context.path)).replace(/(^|\/)expman_runs\/.*/, '');
  const settings = await registry?.load(ID).catch(() => undefined);
  const showMenu = menuFor(app);

  /** A cell that names a run belongs in a notebook of that run's folder. */
  const servicesFor = (folder: string): Services => ({
    confirm,
    notify,
    icons: ICONS,
    addToolbar: (place) => new ScreenToolbar(place),
    showMenu,
    get preferences() {
      return settings?.composite as unknown as Preferences | undefined;
    },
    openNotebook: (path) => openNotebook(app, folder, path),
    openTensorBoard: (experiment) =>
      void showTensorBoard(restSource(serverSettings, folder), experiment),
    insertCell(code, output) {
      const current = notebooks?.currentWidget;
      const notebook =
        current && folderOf(current) === folder
          ? current
          : notebooks?.find((open) => folderOf(open) === folder);
      if (!notebook) return false;
      app.shell.activateById(notebook.id);
      insertCell(notebook, code, output);
      return true;
    },
  });

  const sidebar: ProjectPanel = new ProjectPanel(serverSettings, (folder) =>
    Object.assign(
      servicesFor(folder),
      { newRun: () => sidebar.showNewRun() },
      labShell && {
        openInTab(runs: string[]) {
          labShell.collapseLeft();
          void app.commands.execute(OPEN_TAB, { folder, runs });
        },
      },
    ),
  );
  sidebar.id = 'jupyter-expman';
  sidebar.remember();
  app.shell.add(sidebar, 'left', { rank: 250 });
  restorer?.add(sidebar, sidebar.id);
  const tabs = labShell && addTabs(app, restorer, sidebar, servicesFor);
  const eachPanel = (act: (panel: ProjectPanel) => void) => (act(sidebar), tabs?.forEach(act));

  app.commands.addCommand(OPEN, {
    label: 'Show Experiments',
    execute: () => {
      // Notebook 7 does not open its side panel by itself.
      if (!sidebar.isVisible)
        (app.shell as { expandLeft?: (id: string) => void }).expandLeft?.(sidebar.id);
      app.shell.activateById(sidebar.id);
    },
  });
  app.commands.addCommand(REFRESH, {
    label: 'Refresh Experiments',
    isEnabled: () => sidebar.isVisible || !!tabs?.find((tab) => tab.isVisible),
    execute: () => eachPanel((panel) => panel.isVisible && panel.refresh()),
  });
  app.commands.addCommand(NEW_RUN, {
    label: 'New Experiment Run…',
    execute: () => (sidebar.showNewRun(), app.commands.execute(OPEN)),
  });
  const selectedProgram = () => {
    const [item, ...others] = files?.selectedItems() ?? [];
    const isProgram = item?.type !== 'directory' && /\.(py|ipynb)$/.test(item?.name ?? '');
    return item && isProgram && !others.length ? contents.localPath(item.path) : '';
  };
  app.commands.addCommand(NEW_RUN_OF_FILE, {
    label: 'New Experiment Run…',
    icon: flaskIcon.bindprops({ stylesheet: 'menuItem' }),
    isVisible: () => !!selectedProgram(),
    execute: () => {
      sidebar.follow(PathExt.dirname(selectedProgram()));
      sidebar.showNewRun(PathExt.basename(selectedProgram()));
      return app.commands.execute(OPEN);
    },
  });
  app.contextMenu.addItem({
    command: NEW_RUN_OF_FILE,
    selector: '.jp-DirListing-item[data-isdir="false"]',
    rank: 3,
  });
  for (const command of [OPEN, NEW_RUN, REFRESH, ...(tabs ? [OPEN_TAB] : [])])
    palette?.addItem({ command, category: 'Experiments' });

  const follow = () => {
    const notebook = notebooks?.currentWidget;
    sidebar.follow(notebook ? folderOf(notebook) : contents.localPath(files?.model.path ?? ''));
  };
  files?.model.pathChanged.connect(({ path }) =>
    labShell || !notebooks?.currentWidget ? sidebar.follow(contents.localPath(path)) : follow(),
  );
  notebooks?.currentChanged.connect(follow);
  // After a visit to the file browser the notebook is still the current one, so that gives no signal.
  for (const type of ['focusin', 'pointerdown'])
    app.shell.node.addEventListener(
      type,
      ({ target }) => {
        if (notebooks?.currentWidget?.node.contains(target as Node)) follow();
      },
      true,
    );
  follow();
  NotebookActions.executed.connect((_, { cell }) => {
    if (cell.model.sharedModel.getSource().includes('expman')) eachPanel((panel) => panel.update());
  });

  const notebookOf = ({ kernelId }: Origin) =>
    notebooks?.find((panel) => panel.sessionContext.session?.kernel?.id === kernelId);
  const folderAt = (origin: Origin) => {
    const notebook = notebookOf(origin);
    return notebook ? folderOf(notebook) : '';
  };
  const throughServer = (origin: Origin) =>
    onlyFor(restSource(serverSettings, folderAt(origin)), origin);
  const cells = new CellViews(notebooks, {
    notebookOf,
    server: (notebook, origin) =>
      onlyFor(restSource(serverSettings, notebook ? folderOf(notebook) : ''), origin),
    services: (notebook) => servicesFor(notebook ? folderOf(notebook) : ''),
  });
  if (rendermime) addCellRenderer(rendermime, cells);
  const dock = new Dock();
  lend({
    version: VERSION,
    mountRuns: (element, source, origin) =>
      mountRuns(element, source, origin, servicesFor(folderAt(origin))),
    throughServer,
    connect: (source, origin) => cells.connect(source, origin),
    openTensorBoard: (origin) =>
      void showTensorBoard(throughServer(origin), origin.ids[0]?.split('/')[0] ?? ''),
    dock(_, origin) {
      dock.showRuns(
        origin,
        [cells.source(origin, () => notebookOf(origin)), throughServer(origin)],
        servicesFor(folderAt(origin)),
        notebookOf(origin)?.sessionContext,
      );
      if (!dock.parent) app.shell.add(dock, 'right', { rank: 250 });
      app.shell.activateById(dock.id);
    },
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: ID,
  description: 'The Experiments sidebar.',
  autoStart: true,
  optional: [
    INotebookTracker,
    IDefaultFileBrowser,
    ILayoutRestorer,
    ICommandPalette,
    ISettingRegistry,
    ILabShell,
    IRenderMimeRegistry,
  ],
  activate,
};

const reports: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-expman:reports',
  description: 'Shows the reports that are saved in notebooks.',
  autoStart: true,
  requires: [IRenderMimeRegistry],
  activate: (_, registry: IRenderMimeRegistry) => addReportRenderer(registry),
};

export default [plugin, reports];
