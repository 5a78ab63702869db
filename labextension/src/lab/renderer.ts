/** Shows a report that is saved in a notebook. It needs no kernel, and no trust: all its text stays text. */
import { type IRenderMime, type IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import { mountReport } from '../report/ReportView';
import { REPORT_MIME_TYPE } from '../view/protocol';

class ReportRenderer extends Panel implements IRenderMime.IRenderer {
  private unmount: (() => void) | undefined;

  constructor(private readonly registry: IRenderMimeRegistry) {
    super();
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.clear();
    const view = new Widget();
    this.addWidget(view);
    this.unmount = mountReport(view.node, model.data[REPORT_MIME_TYPE], () =>
      setTimeout(() => this.showPlain(model)),
    );
  }

  override dispose(): void {
    this.clear();
    super.dispose();
  }

  private showPlain(model: IRenderMime.IMimeModel): void {
    if (this.isDisposed) return;
    this.clear();
    const html = this.registry.createRenderer('text/html');
    this.addWidget(html);
    const data = { 'text/html': model.data['text/html'] ?? 'This report is damaged.' };
    void html.renderModel(new MimeModel({ data, trusted: false }));
  }

  private clear(): void {
    this.unmount?.();
    for (const child of [...this.widgets]) child.dispose();
  }
}

export function addReportRenderer(registry: IRenderMimeRegistry): void {
  registry.addFactory(
    {
      safe: true,
      mimeTypes: [REPORT_MIME_TYPE],
      createRenderer: () => new ReportRenderer(registry),
    },
    0,
  );
}
