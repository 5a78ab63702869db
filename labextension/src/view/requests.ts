/** Keeps what components show in step with their source. */
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from './format';
import type { Tool } from './services';

/** Ask again whenever `inputs` change. A failure keeps the last reply, and a late reply is dropped. */
export function useReply<Reply>(
  ask: () => Promise<Reply> | null,
  inputs: unknown[],
): [Reply | null, string] {
  const [reply, setReply] = useState<Reply | null>(null);
  const [error, setError] = useState('');
  useEffect(() => {
    let current = true;
    ask()?.then(
      (value) => {
        if (!current) return;
        setReply(value);
        setError('');
      },
      (failure) => current && setError(messageOf(failure)),
    );
    return () => {
      current = false;
    };
  }, inputs);
  return [reply, error];
}

/** The Refresh button, with the count that tells components to read again. */
export function useRefresh(refresh: () => Promise<unknown>) {
  const [revision, setRevision] = useState(0);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState('');
  const reload = () => setRevision((count) => count + 1);

  async function onClick() {
    setBusy(true);
    setError(await refresh().then(() => '', messageOf));
    setBusy(false);
    reload();
  }

  const tool: Tool = {
    icon: 'refresh',
    label: 'Refresh: fetch new results from the cluster',
    busy,
    press: () => busy || onClick(),
  };
  return { revision, reload, error, tool };
}
