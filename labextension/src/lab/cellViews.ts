/** The view in a notebook's cell. It asks its kernel while that is free, and else the server. */
import type { ISessionContext } from '@jupyterlab/apputils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import type { Source } from '../view/protocol';
import type { Services } from '../view/services';
import type { Origin } from '../widget/host';
import { OtherProject } from './rest';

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
  /** The key of the widget that was docked last. */
  docked = '';
  private readonly widgets = new Map<string, Connected>();
  private readonly inACell = new WeakSet<NotebookPanel>();

  constructor(
    readonly notebooks: INotebookTracker | null,
    readonly around: Surroundings,
  ) {
    notebooks?.forEach((notebook) => this.watch(notebook));
    notebooks?.widgetAdded.connect((_, notebook) => this.watch(notebook));
  }

  /** Returns the function to call when the widget closes. */
  connect(comm: Source, origin: Origin): () => void {
    this.widgets.set(origin.key, { comm, notebook: this.around.notebookOf(origin) });
    const undocked = origin.docked && this.docked;
    if (origin.docked) this.docked = origin.key;
    if (undocked) this.changed.emit(undocked);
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
          if (!(widget && error instanceof OtherProject)) throw error;
          return widget.comm.request(name, args); // once its cell has ended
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
