/** The Refresh button, with the count that tells components to read again. */
import { useState } from 'preact/hooks';
import { messageOf } from './format';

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

  const button = (
    <button
      class="expman-refresh"
      title="Fetch what is new from the cluster"
      disabled={busy}
      onClick={onClick}
    >
      {busy ? 'Refreshing…' : 'Refresh'}
    </button>
  );
  return { revision, reload, error, button };
}
