/** The end of a trial's log. While the trial runs, it fetches what is new. */
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Problems } from '../controls';
import { messageOf } from '../format';
import type { Source } from '../protocol';

const FOLLOW_EVERY_MS = 3000;

interface Props {
  source: Source;
  about: { run: string; trial: number };
  log: string;
  isRunning: boolean;
  open: boolean;
  onEnded: () => void;
}

export function Log({ source, about, log, isRunning, open, onEnded }: Props) {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const [follows, setFollows] = useState(true);
  const [newer, setNewer] = useState<string | null>(null);
  const [error, setError] = useState('');
  useEffect(() => setNewer(null), [log]);

  useEffect(() => {
    if (!isRunning || !follows) return;
    let current = true;
    async function look() {
      if (!current) return;
      try {
        // Nothing is asked of the cluster for a log that nobody sees.
        if (!document.hidden && box.current?.offsetParent && box.current.closest('[open]')) {
          const reply = await source.request('follow', about);
          if (!current) return;
          setNewer(reply.log);
          setError('');
          if (reply.status !== 'running') onEnded();
        }
      } catch (failure) {
        setError(messageOf(failure));
      }
      setTimeout(look, FOLLOW_EVERY_MS);
    }
    setTimeout(look, FOLLOW_EVERY_MS);
    return () => void (current = false);
  }, [isRunning, follows]);

  const text = newer ?? log;
  const toEnd = () => {
    if (box.current && isAtEnd.current) box.current.scrollTop = box.current.scrollHeight;
  };
  useLayoutEffect(toEnd, [text]);
  if (!text && !isRunning) return null;
  return (
    <details open={open} onToggle={toEnd}>
      <summary>Log</summary>
      <pre
        ref={box}
        aria-label="Log"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) =>
          (isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8)
        }
      >
        {text}
      </pre>
      {isRunning && (
        <label class="expman-small expman-quiet">
          <input type="checkbox" checked={follows} onChange={() => setFollows(!follows)} />
          Follow (refresh every {FOLLOW_EVERY_MS / 1000} seconds)
        </label>
      )}
      <Problems texts={[isRunning ? error : '']} />
    </details>
  );
}
