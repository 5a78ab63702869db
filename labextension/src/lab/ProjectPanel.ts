/** The view of one folder's project: the Experiments sidebar, or a tab in the main area. */
import type { ServerConnection } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';
import { mountProject } from '../view/mount';
import type { Services } from '../view/services';
import { load, store } from '../view/storage';
import { flaskIcon } from './icon';
import { restSource } from './rest';

export class ProjectPanel extends Widget {
  onChosen: (() => void) | undefined;
  private visits = 0;
  private newRun: { file?: string } | undefined;
  private remembers = false;
  private unmount: (() => void) | undefined;

  constructor(
    private readonly settings: ServerConnection.ISettings,
    private readonly servicesFor: (folder: string) => Services,
    public folder = '',
    public chosen: string[] = [],
  ) {
    super();
    this.title.icon = flaskIcon;
    this.title.caption = 'Experiments';
    this.addClass('expman-panel');
    this.node.tabIndex = -1;
  }

  follow(folder: string): void {
    if (folder === this.folder) return;
    this.folder = folder;
    this.newRun = undefined;
    this.chosen = this.remembers ? load(this.storageKey, [], 'sessionStorage') : [];
    this.update();
  }

  /** From now on, each folder's chosen runs last until the browser's tab is closed. */
  remember(): void {
    this.remembers = true;
    this.chosen = load(this.storageKey, [], 'sessionStorage');
    this.onChosen = () => store(this.storageKey, this.chosen, 'sessionStorage');
  }

  private get storageKey(): string {
    return `chosen ${this.settings.baseUrl}${this.folder}`;
  }

  /** `file` is in its folder. */
  showNewRun(file?: string): void {
    this.newRun = { file };
    this.update();
  }

  refresh(): void {
    this.node.querySelector<HTMLElement>('.expman-refresh-tool')?.click();
  }

  override dispose(): void {
    this.unmount?.();
    super.dispose();
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  /** It waits a moment, since the command palette hands the focus to the main area as it closes. */
  protected override onActivateRequest(): void {
    const focus = () => this.node.contains(document.activeElement) || this.node.focus();
    requestAnimationFrame(() => setTimeout(focus));
  }

  protected override onAfterAttach(): void {
    this.update();
  }

  protected override onAfterShow(): void {
    this.update();
  }

  /** Reads the project store again, and never the cluster. */
  protected override onUpdateRequest(): void {
    if (!this.isVisible) return;
    const { folder, chosen } = this;
    const onChosen = (ids: string[]) => ((this.chosen = ids), this.onChosen?.());
    const props = {
      source: restSource(this.settings, folder),
      visits: ++this.visits,
      chosen,
      onChosen,
      newRun: this.newRun,
    };
    this.unmount = mountProject(this.node, folder, props, this.servicesFor(folder));
  }
}
