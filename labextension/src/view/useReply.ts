/** Keeps a component's data in step with its source. */
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from './format';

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
