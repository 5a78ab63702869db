/** A source that asks the Jupyter server, and so needs no kernel. */
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';
import { READ_REQUESTS, type Source } from '../view/protocol';
import type { Origin } from '../widget/host';

/** `path` is a folder under Jupyter's root. The server finds its project. */
export function restSource(settings: ServerConnection.ISettings, path: string): Source {
  const urlOf = (name: string, args?: object) => {
    const url = URLExt.join(settings.baseUrl, 'expman', 'v1', name);
    const given = Object.entries({ ...args, path }).filter(([, value]) => value != null);
    const pairs = given.flatMap(([key, value]) =>
      (key === 'trials' ? [value] : [value].flat()).map((item) => [key, String(item)]),
    );
    return args ? `${url}?${new URLSearchParams(pairs)}` : url;
  };
  return {
    urlOf: (file) =>
      urlOf('file', { ...file, _xsrf: /\b_xsrf=([^;]*)/.exec(document.cookie)?.[1] ?? '' }),
    async request(name, args) {
      const sent = READ_REQUESTS.includes(name)
        ? ServerConnection.makeRequest(urlOf(name, args), {}, settings)
        : ServerConnection.makeRequest(
            // A log that is left open must not keep an idle server alive.
            `${urlOf(name)}${name === 'follow' ? '?no_track_activity=1' : ''}`,
            { method: 'POST', body: JSON.stringify({ ...args, path }) },
            settings,
          );
      const response = await sent.catch(() => {
        throw new Error(
          'The Jupyter server cannot be reached. Your runs continue. Try again when the server is back.',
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

/** The notebook's project has none of the runs that a cell showed. */
export class OtherProject extends Error {
  constructor(
    ids: string[],
    /** That project, whatever runs it has. */
    readonly instead: Source,
  ) {
    super(
      `${ids[0]} was deleted, or is not in this notebook’s project. The Experiments sidebar lists the runs of any folder that you open.`,
    );
  }
}

/** A kernel can change its folder, so the same id near its notebook may be another project's run. */
export function onlyFor(source: Source, { ids, uid }: Origin): Source {
  let confirmed = false;
  return {
    ...source,
    async request(name, args) {
      confirmed ||= (await source.request('runs', {})).experiments
        .flatMap(({ runs }) => runs)
        .some((run) => 'uid' in run && uid.split(' ').includes(run.uid));
      if (confirmed) return source.request(name, args);
      throw new OtherProject(ids, source);
    },
  };
}
