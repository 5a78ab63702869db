/** The workbench as tabs in the main area, which come back after a reload. */
import type { ILayoutRestorer, JupyterFrontEnd } from '@jupyterlab/application';
import { WidgetTracker } from '@jupyterlab/apputils';
import type { Services } from '../view/services';
import { ProjectPanel } from './ProjectPanel';

export const OPEN_TAB = 'jupyter-expman:open-tab';

export function addTabs(
  app: JupyterFrontEnd,
  restorer: ILayoutRestorer | null,
  sidebar: ProjectPanel,
  servicesFor: (folder: string) => Services,
): WidgetTracker<ProjectPanel> {
  const tabs = new WidgetTracker<ProjectPanel>({ namespace: 'jupyter-expman' });
  app.commands.addCommand(OPEN_TAB, {
    label: 'Open Experiments in a Tab',
    execute: async (args) => {
      const folder = typeof args.folder === 'string' ? args.folder : sidebar.folder;
      const runs = Array.isArray(args.runs) ? args.runs.map(String) : sidebar.chosen;
      let tab = tabs.find((open) => open.folder === folder && open.chosen.join() === runs.join());
      tab?.update();
      if (!tab) {
        const created = (tab = new ProjectPanel(
          app.serviceManager.serverSettings,
          servicesFor,
          folder,
          runs,
        ));
        tab.id = typeof args.id === 'string' ? args.id : `jupyter-expman-${Date.now()}`;
        Object.assign(tab.title, { label: 'Experiments', closable: true });
        tab.addClass('expman-tab');
        tab.onChosen = () => void tabs.save(created);
        app.shell.add(tab, 'main');
        await tabs.add(tab);
      }
      app.shell.activateById(tab.id);
    },
  });
  void restorer?.restore(tabs, {
    command: OPEN_TAB,
    args: ({ id, folder, chosen }) => ({ id, folder, runs: chosen }),
    name: ({ id }) => id,
  });
  return tabs;
}
