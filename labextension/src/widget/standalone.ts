/** The whole view in one script, for front ends that lack the lab extension, such as VS Code. */
import css from '../../style/view.css';
import { mountRun } from '../view/mount';
import { VERSION } from '../view/protocol';
import type { Host } from './host';

document.head.append(Object.assign(document.createElement('style'), { textContent: css }));

export default { version: VERSION, mountRun } satisfies Host;
