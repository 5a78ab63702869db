/** The widget's own script. It is saved with every notebook that shows one, so it stays tiny. */
import type { Source } from '../view/protocol';
import { commSource, type Model } from './comm';
import { borrow, type Host, lend } from './host';

function findHost(model: Model): Promise<Host> {
  // The server and the kernel can have different versions installed.
  const host = borrow()?.version === model.get('version') ? borrow() : undefined;
  model.send({ hello: host ? 'with extension' : 'without extension' });
  if (host) return Promise.resolve(host);
  return new Promise((resolve, reject) => {
    model.on('msg:custom', ({ code }) => {
      if (!code) return;
      const url = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
      import(url).then((module: { default: Host }) => {
        if (!borrow()) lend(module.default);
        resolve(module.default);
      }, reject);
    });
  });
}

export default () => {
  let source: Source;
  let host: Promise<Host>;
  return {
    initialize({ model }: { model: Model }) {
      source = commSource(model);
      host = findHost(model);
      if (model.get('docked'))
        void host.then(({ dock }) => dock?.(source, model.get('run'), model.get('kernel_id')));
    },
    render({ model, el }: { model: Model; el: HTMLElement }) {
      const id = model.get('run');
      el.textContent = `Opening ${id}…`;
      const mounted = host.then(({ dock, mountRun }) => {
        const docked = dock && model.get('docked');
        el.textContent = docked ? `${id} is in the sidebar, on the right.` : '';
        return docked ? undefined : mountRun(el, source, id);
      });
      return () => void mounted.then((unmount) => unmount?.());
    },
  };
};
