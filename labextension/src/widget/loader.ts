/** The widget's own script. It is saved with every notebook that shows one, so it stays tiny. */
import type { Source } from '../view/protocol';
import { commSource, type Model } from './comm';
import { borrow, type Host, lend, type Origin } from './host';

function findHost(model: Model): Promise<Host> {
  // The server and the kernel can have different versions installed.
  const host = borrow()?.version === model.get('version') ? borrow() : undefined;
  model.send({ hello: host ? 'with extension' : 'without extension' });
  if (host) return Promise.resolve(host);
  let isLoaded = false;
  return new Promise((resolve, reject) => {
    model.on('msg:custom', ({ code }) => {
      if (!code || isLoaded) return;
      isLoaded = true;
      const url = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
      import(url).then((module: { default: Host }) => {
        if (!borrow()) lend(module.default);
        resolve(module.default);
      }, reject);
    });
  });
}

function originOf(model: Model): Origin {
  return {
    key: model.get('key'),
    ids: model.get('runs'),
    uid: model.get('uid'),
    kernelId: model.get('kernel_id'),
    browse: model.get('browse'),
    docked: model.get('docked'),
  };
}

/** A kernel that waits for a run sends updates, but hears no requests. */
function whileBusy(comm: Source, host: Host, origin: Origin): Source {
  const advice = `The kernel is busy with this run. In a terminal, try: expman show ${origin.ids.join(', ')}`;
  const refuse = () => Promise.reject(new Error(advice));
  return { ...comm, request: host.throughServer?.(origin).request ?? refuse };
}

export default () => {
  let comm: Source;
  let found: Promise<Host>;
  return {
    initialize({ model }: { model: Model }) {
      comm = commSource(model);
      const opens = model.get('opens');
      found = findHost(model);
      if (opens) void found.then(({ openTensorBoard }) => openTensorBoard?.(originOf(model)));
      if (model.get('docked')) void found.then(({ dock }) => dock?.(comm, originOf(model)));
      const connected = found.then(({ connect }) => connect?.(comm, originOf(model)));
      return () => void connected.then((disconnect) => disconnect?.());
    },
    render({ model, el }: { model: Model; el: HTMLElement }) {
      const origin = originOf(model);
      el.textContent = `Opening ${origin.ids.join(', ')}…`;
      const mounted = found.then((host) => {
        el.textContent = '';
        return host.mountRuns(el, model.get('live') ? whileBusy(comm, host, origin) : comm, origin);
      });
      return () => void mounted.then((unmount) => unmount?.());
    },
  };
};
