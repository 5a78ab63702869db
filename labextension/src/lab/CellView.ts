/** A cell's output. It needs no widget, so it still works once the page is reloaded, or the kernel has gone. */
import { type IRenderMime, type IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import { READ_REQUESTS, type Source } from '../view/protocol';
import type { Origin } from '../widget/host';
import type { CellViews } from './cellViews';
import { mountOutlasting } from './outlasting';
import { OtherProject } from './rest';

const MIME_TYPE = 'application/vnd.jupyter-expman.view+json';
/** The view's own requests go first. */
const SAVE_AFTER_MS = 300;

export function addCellRenderer(registry: IRenderMimeRegistry, views: CellViews): void {
  const createRenderer = () => new CellView(views, registry);
  registry.addFactory({ safe: false, mimeTypes: [MIME_TYPE], createRenderer }, -10);
}

class CellView extends Panel implements IRenderMime.IRenderer {
  private model: IRenderMime.IMimeModel | undefined;
  private origin: Origin | undefined;
  private pushed: Source['subscribe'];
  private unmount: (() => void) | undefined;
  private saving: number | undefined;
  private isLost = false;

  constructor(
    private readonly views: CellViews,
    private readonly registry: IRenderMimeRegistry,
  ) {
    super();
    views.changed.connect(this.onWidget, this);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const origin = model.data[MIME_TYPE] as unknown as Origin;
    const isNew = origin.key !== this.origin?.key; // or else only its saved text has changed
    [this.model, this.origin] = [model, origin];
    if (this.isAttached && isNew) this.fill();
  }

  override dispose(): void {
    clearTimeout(this.saving);
    this.clear();
    super.dispose(); // which also disconnects it
  }

  /** Only now can it tell which notebook it is in. */
  protected override onAfterAttach(): void {
    if (!this.widgets.length) this.fill();
  }

  private onWidget(_: unknown, key: string): void {
    if (!this.widgets.length || key !== this.origin?.key) return;
    const comm = this.views.comm(key);
    // A kernel that has changed its folder knows runs that the server does not find.
    const isFound = comm && this.isLost;
    if (this.origin.docked || isFound || comm?.subscribe !== this.pushed) this.fill();
  }

  private clear(): void {
    this.unmount?.();
    this.unmount = undefined;
    for (const child of [...this.widgets]) child.dispose();
  }

  private fill(): void {
    const { origin, views } = this;
    if (!origin) return;
    this.clear();
    const comm = views.comm(origin.key);
    [this.pushed, this.isLost] = [comm?.subscribe, false];
    if (!origin.docked) this.mountView(origin);
    else if (comm && views.docked === origin.key)
      this.addText('text/plain', `${origin.ids.join(', ')} is in the sidebar, on the right.`);
    else this.addText('text/html', this.model?.data['text/html']);
  }

  private mountView(origin: Origin): void {
    const { views, pushed } = this;
    const notebook =
      views.notebooks?.find((panel) => panel.node.contains(this.node)) ??
      views.around.notebookOf(origin);
    const direct = views.source(origin, () => notebook);
    const view = new Widget();
    const request: Source['request'] = async (name, args) => {
      try {
        return await direct.request(name, args);
      } catch (error) {
        if (error instanceof OtherProject && !view.isDisposed) this.onLost(error);
        throw error;
      } finally {
        const mayChange = !READ_REQUESTS.includes(name) && name !== 'follow';
        if (mayChange && !pushed) this.renewSavedText(direct, origin);
      }
    };
    const source = { request, ...(pushed && { subscribe: pushed }) };
    this.addWidget(view);
    this.unmount = mountOutlasting(view.node, source, origin, views.around.services(notebook));
  }

  /** Its runs are gone, or this is a copy of the notebook. A project's view goes on without them. */
  private onLost({ message }: Error): void {
    this.isLost = true;
    if (this.origin?.browse) return;
    this.clear();
    this.addText('text/html', this.model?.data['text/html']);
    this.addText('text/plain', message);
  }

  private addText(type: string, text: IRenderMime.IMimeModel['data'][string]): void {
    const renderer = this.registry.createRenderer(type);
    this.addWidget(renderer);
    void renderer.renderModel(new MimeModel({ data: { [type]: text ?? '' }, trusted: false }));
  }

  /** The notebook saves a plain table beside the view, and that follows what the view shows. */
  private renewSavedText(source: Source, { ids, key }: Origin): void {
    clearTimeout(this.saving);
    this.saving = window.setTimeout(async () => {
      // If its runs are gone, the text that it has still says when it was true.
      const reply = await source.request('saved', { runs: ids }).catch(() => null);
      if (reply && !this.isDisposed && key === this.origin?.key)
        this.model?.setData({ data: { ...this.model.data, ...reply.bundle } });
    }, SAVE_AFTER_MS);
  }
}
