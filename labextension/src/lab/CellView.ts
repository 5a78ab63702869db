/** A cell's output. It needs no widget, so it still works once the page is reloaded, or the kernel has gone. */
import { type IRenderMime, type IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import { READ_REQUESTS, type Source } from '../view/protocol';
import type { Origin } from '../widget/host';
import type { CellViews } from './cellViews';
import { mountOutlasting } from './outlasting';

export const MIME_TYPE = 'application/vnd.jupyter-expman.view+json';
/** The view's own requests go first. */
const SAVE_AFTER_MS = 300;

export class CellView extends Panel implements IRenderMime.IRenderer {
  private model: IRenderMime.IMimeModel | undefined;
  private origin: Origin | undefined;
  private pushed: Source['subscribe'];
  private unmount: (() => void) | undefined;
  private saving: number | undefined;
  private wasConnected = false;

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
    // The kernel's project may be another than the notebook's, which has been shown meanwhile.
    const mayDiffer = comm && !this.wasConnected && this.origin.browse;
    if (this.origin.docked || mayDiffer || comm?.subscribe !== this.pushed) this.fill();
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
    if (origin.docked) return this.showText(origin, !!comm && views.docked === origin.key);
    const notebook =
      views.notebooks?.find((panel) => panel.node.contains(this.node)) ??
      views.around.notebookOf(origin);
    const direct = views.source(origin, () => notebook);
    const source: Source = {
      request: (name, args) =>
        direct.request(name, args).finally(() => {
          const mayChange = !READ_REQUESTS.includes(name) && name !== 'follow';
          if (mayChange && !this.pushed) this.renewSavedText(direct, origin);
        }),
    };
    [this.pushed, this.wasConnected] = [comm?.subscribe, !!comm];
    if (this.pushed) source.subscribe = this.pushed;
    const view = new Widget();
    this.addWidget(view);
    this.unmount = mountOutlasting(view.node, source, origin, views.around.services(notebook));
  }

  private showText({ ids }: Origin, isInTheDock: boolean): void {
    const type = isInTheDock ? 'text/plain' : 'text/html';
    const text = isInTheDock
      ? `${ids.join(', ')} is in the sidebar, on the right.`
      : this.model?.data[type];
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
