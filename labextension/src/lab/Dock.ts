/** The panel on the right where `%expman show --sidebar` docks its widget. */
import type { ISessionContext } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';
import { mountRun } from '../view/mount';
import type { Source } from '../view/protocol';
import { flaskIcon } from './icon';

export class Dock extends Widget {
  private release: (() => void) | undefined;

  constructor() {
    super();
    this.id = 'jupyter-expman-dock';
    this.title.icon = flaskIcon;
    this.addClass('expman-panel');
  }

  /** A widget dies with its kernel. From then on the panel asks the server, through `fallback`. */
  showRun(
    id: string,
    source: Source,
    fallback: Source,
    session: ISessionContext | undefined,
  ): void {
    this.release?.();
    this.title.caption = `Run ${id}`;
    mountRun(this.node, source, id);

    const giveWay = () => {
      this.release?.();
      mountRun(this.node, fallback, id);
    };
    const onStatus = (_: unknown, status: string) => {
      if (['restarting', 'autorestarting', 'terminating', 'dead'].includes(status)) giveWay();
    };
    session?.statusChanged.connect(onStatus);
    session?.kernelChanged.connect(giveWay);
    session?.disposed.connect(giveWay);
    this.release = () => {
      session?.statusChanged.disconnect(onStatus);
      session?.kernelChanged.disconnect(giveWay);
      session?.disposed.disconnect(giveWay);
    };
  }
}
