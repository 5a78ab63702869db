/** The whole view in one script, for front ends that lack the lab extension, such as VS Code; and for a report's page. */
import css from '../../style/view.css';
import { mountReport } from '../report/ReportView';
import { mountRuns } from '../view/mount';
import { VERSION } from '../view/protocol';
import type { Host } from './host';

document.head.append(Object.assign(document.createElement('style'), { textContent: css }));

// In a report's own page, it comes before the plain HTML, which is then only for printing.
const plain = document.getElementById('expman-page');
const packed = document.getElementById('expman-report')?.textContent;
if (plain && packed) {
  const view = Object.assign(document.createElement('main'), { id: 'expman-view' });
  const data: unknown = JSON.parse(packed);
  plain.before(view);
  mountReport(view, data, () => view.remove());
}

export default {
  version: VERSION,
  mountRuns,
} satisfies Host;
