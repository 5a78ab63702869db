/** A source that asks the Jupyter server, and so needs no kernel. */
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import type { Source } from '../view/protocol';

const READS = new Set(['runs', 'run', 'curves', 'trial', 'clusters', 'checking']);

/** `path` is a folder under Jupyter's root. The server finds its project. */
export function restSource(settings: ServerConnection.ISettings, path: string): Source {
  return {
    async request(name, args) {
      const url = URLExt.join(settings.baseUrl, 'expman', 'v1', name);
      const all = { ...args, path };
      const query = new URLSearchParams(
        Object.entries(all).map(([key, value]) => [key, String(value)]),
      );
      const sent = READS.has(name)
        ? ServerConnection.makeRequest(`${url}?${query}`, {}, settings)
        : ServerConnection.makeRequest(
            url,
            { method: 'POST', body: JSON.stringify(all) },
            settings,
          );
      const response = await sent.catch(() => {
        throw new Error(
          'The Jupyter server cannot be reached. Your runs go on; try again once it is back.',
        );
      });
      const body = await response.json().catch(() => null);
      if (response.ok && body) return body;
      const missing =
        'The server extension is not loaded. Restart Jupyter after installing jupyter-expman.';
      throw new Error(
        body?.message ??
          (response.status === 404 ? missing : `The server answered ${response.status}.`),
      );
    },
  };
}

/** A kernel can change its folder, so the same id near its notebook may be another project's run. */
export function onlyFor(source: Source, id: string, uid: string): Source {
  let confirmed = false;
  return {
    async request(name, args) {
      confirmed ||= (await source.request('runs', {})).runs.some(
        (run) => 'uid' in run && run.uid === uid,
      );
      if (confirmed) return source.request(name, args);
      throw new Error(
        `${id} is not in this notebook’s project. Open its folder, then the Experiments sidebar.`,
      );
    },
  };
}
