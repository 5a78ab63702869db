/** The Experiments sidebar, which shows the project of the folder that the user works in. */
import type { ServerConnection } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';
import { mountProject } from '../view/mount';
import { flaskIcon } from './icon';
import { restSource } from './rest';

export class Sidebar extends Widget {
  private folder = '';
  private visits = 0;

  constructor(private readonly settings: ServerConnection.ISettings) {
    super();
    this.id = 'jupyter-expman';
    this.title.icon = flaskIcon;
    this.title.caption = 'Experiments';
    this.addClass('expman-panel');
  }

  follow(folder: string): void {
    if (folder === this.folder) return;
    this.folder = folder;
    this.update();
  }

  protected override onAfterShow(): void {
    this.update();
  }

  /** Reads the project store again, and never the cluster. */
  protected override onUpdateRequest(): void {
    if (this.isVisible)
      mountProject(this.node, restSource(this.settings, this.folder), this.folder, ++this.visits);
  }
}
