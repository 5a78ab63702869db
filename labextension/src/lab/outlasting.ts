/** A view that a cell opened, and that outlasts the cell's kernel and even its runs. */
import { mountRuns, type Shown } from '../view/mount';
import type { Source } from '../view/protocol';
import type { Services } from '../view/services';
import { OtherProject } from './rest';

/** If a project's view has lost the run that it opened at, it starts afresh on the notebook's project. */
export function mountOutlasting(
  element: HTMLElement,
  source: Source,
  shown: Shown,
  services: Services,
): () => void {
  let mayStartAfresh = shown.browse;
  const request: Source['request'] = (name, args) =>
    source.request(name, args).catch((error: unknown) => {
      if (mayStartAfresh && error instanceof OtherProject) {
        mayStartAfresh = false;
        mountRuns(element, error.instead, { ids: [], browse: true }, services);
      }
      throw error;
    });
  const unmount = mountRuns(element, { ...source, request }, shown, services);
  return () => ((mayStartAfresh = false), unmount());
}
