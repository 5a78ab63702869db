/** The panel on the right where `%expman show --sidebar` docks its widget. */
import type { ISessionContext } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';
import type { Shown } from '../view/mount';
import type { Source } from '../view/protocol';
import type { Services } from '../view/services';
import { flaskIcon } from './icon';
import { mountOutlasting } from './outlasting';

export class Dock extends Widget {
  private release: (() => void) | undefined;
  private unmount: (() => void) | undefined;

  constructor() {
    super();
    this.id = 'jupyter-expman-dock';
    this.title.icon = flaskIcon;
    this.addClass('expman-panel');
  }

  /** A widget dies with its kernel. From then on the panel asks the server, through `fallback`. */
  showRuns(
    shown: Shown,
    [source, fallback]: [Source, Source],
    services: Services,
    session: ISessionContext | undefined,
  ): void {
    this.release?.();
    this.title.caption = `Run ${shown.ids.join(', ')}`;
    this.unmount?.();
    this.unmount = mountOutlasting(this.node, source, shown, services);

    const giveWay = () => {
      this.release?.();
      this.unmount = mountOutlasting(this.node, fallback, shown, services);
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
