/** The view in a notebook's cell. It asks its kernel while that is free, and else the server. */
import type { ISessionContext } from '@jupyterlab/apputils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { IRenderMime, IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';
import { mountRuns } from '../view/mount';
import type { Source } from '../view/protocol';
import type { Services } from '../view/services';
import type { Origin } from '../widget/host';

const MIME_TYPE = 'application/vnd.jupyter-expman.view+json';
const GONE = ['restarting', 'autorestarting', 'terminating', 'dead'];

/** A widget whose kernel is alive. */
interface Connected {
  comm: Source;
  notebook: NotebookPanel | undefined;
}

/** How the plugin reaches a notebook's project. */
export interface Surroundings {
  notebookOf(origin: Origin): NotebookPanel | undefined;
  server(notebook: NotebookPanel | undefined, origin: Origin): Source;
  services(notebook: NotebookPanel | undefined): Services;
}

export class CellViews {
  /** It gives the key of a widget that has connected, or has gone. */
  readonly changed = new Signal<this, string>(this);
  private readonly widgets = new Map<string, Connected>();
  private readonly inACell = new WeakSet<NotebookPanel>();

  constructor(
    readonly notebooks: INotebookTracker | null,
    readonly around: Surroundings,
  ) {
    notebooks?.forEach((notebook) => this.watch(notebook));
    notebooks?.widgetAdded.connect((_, notebook) => this.watch(notebook));
  }

  addRenderer(registry: IRenderMimeRegistry): void {
    const createRenderer = () => new CellView(this);
    registry.addFactory({ safe: false, mimeTypes: [MIME_TYPE], createRenderer }, -10);
  }

  /** Returns the function to call when the widget closes. */
  connect(comm: Source, origin: Origin): () => void {
    this.widgets.set(origin.key, { comm, notebook: this.around.notebookOf(origin) });
    this.changed.emit(origin.key);
    return () => this.forget(origin.key);
  }

  comm(key: string): Source | undefined {
    return this.widgets.get(key)?.comm;
  }

  source(origin: Origin, notebook: () => NotebookPanel | undefined): Source {
    let server: Source | undefined;
    return {
      request: async (name, args) => {
        const widget = this.widgets.get(origin.key);
        const isBusy = widget?.notebook && this.inACell.has(widget.notebook);
        if (widget && !isBusy) return widget.comm.request(name, args);
        server ??= this.around.server(notebook(), origin);
        try {
          return await server.request(name, args);
        } catch (error) {
          if (!(error instanceof Error && error.name === 'OtherProject')) throw error;
          if (widget) return widget.comm.request(name, args); // once its cell has ended
          throw new Error(`${error.message} You can also run this cell again.`, { cause: error });
        }
      },
    };
  }

  private forget(key: string): void {
    if (this.widgets.delete(key)) this.changed.emit(key);
  }

  private watch(notebook: NotebookPanel): void {
    const session: ISessionContext = notebook.sessionContext;
    const onGone = () => {
      this.inACell.delete(notebook);
      for (const [key, widget] of this.widgets) if (widget.notebook === notebook) this.forget(key);
    };
    // The kernel's own status is also busy while it answers a widget.
    session.iopubMessage.connect((_, { header, parent_header: parent, content }) => {
      const isOfACell = 'msg_type' in parent && parent.msg_type === 'execute_request';
      if (header.msg_type !== 'status' || !isOfACell) return;
      const isBusy = (content as { execution_state: string }).execution_state === 'busy';
      if (isBusy) this.inACell.add(notebook);
      else this.inACell.delete(notebook);
    });
    session.statusChanged.connect((_, status) => GONE.includes(status) && onGone());
    session.kernelChanged.connect(onGone);
    session.disposed.connect(onGone);
  }
}

/** It needs no widget, so it still works once the page is reloaded, or the kernel has gone. */
class CellView extends Widget implements IRenderMime.IRenderer {
  private origin: Origin | undefined;
  private pushed: Source['subscribe'];
  private unmount: (() => void) | undefined;

  constructor(private readonly views: CellViews) {
    super();
    views.changed.connect(this.onWidget, this);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.origin = model.data[MIME_TYPE] as unknown as Origin;
    if (this.isAttached) this.mountView();
  }

  override dispose(): void {
    this.unmount?.();
    super.dispose(); // which also disconnects it
  }

  /** Only now can it tell which notebook it is in. */
  protected override onAfterAttach(): void {
    if (!this.unmount) this.mountView();
  }

  private onWidget(_: unknown, key: string): void {
    const isOurs = this.unmount && key === this.origin?.key;
    if (isOurs && this.views.comm(key)?.subscribe !== this.pushed) this.mountView();
  }

  private mountView(): void {
    const { origin, views } = this;
    if (!origin) return;
    const notebook =
      views.notebooks?.find((panel) => panel.node.contains(this.node)) ??
      views.around.notebookOf(origin);
    const source = views.source(origin, () => notebook);
    this.pushed = views.comm(origin.key)?.subscribe;
    if (this.pushed) source.subscribe = this.pushed;
    this.unmount?.();
    this.unmount = mountRuns(this.node, source, origin, views.around.services(notebook));
  }
}
