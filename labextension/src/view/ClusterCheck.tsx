/** A cluster's check, stage by stage. It runs in the server, and goes on with the page closed. */
import { useEffect, useState } from 'preact/hooks';
import { Problems } from './Feedback';
import { messageOf } from './format';
import type { Check, Source } from './protocol';

const LOOK_EVERY_MS = 700;

export function useCheck(source: Source, name: string) {
  const [check, setCheck] = useState<Check | null>(null);
  const [error, setError] = useState('');
  const send = (request: 'check' | 'uncheck' | 'checking') =>
    source.request(request, { name }).then(
      (reply) => (setCheck(reply), setError('')),
      (failure) => setError(messageOf(failure)),
    );
  useEffect(() => void send('checking'), [name]);
  useEffect(() => {
    if (!check?.running) return;
    const timer = setInterval(() => send('checking'), LOOK_EVERY_MS);
    return () => clearInterval(timer);
  }, [check?.running]);
  return { check, error, toggle: () => send(check?.running ? 'uncheck' : 'check') };
}

export function ClusterCheck({ check }: { check: Check }) {
  const { stages, running, note, given_up } = check;
  const problem = stages.at(-1)?.problem;
  const verdict = given_up ? 'The check was stopped.' : stages.length && !problem && 'It works.';
  return (
    <div role="status">
      {stages.map((stage) => (
        <p key={stage.name} class="expman-stage">
          <span class={`expman-glyph expman-${stage.problem ? 'error' : 'complete'}`}>
            {stage.problem ? '✕' : '✓'}
          </span>
          {stage.name}
        </p>
      ))}
      <Problems texts={[problem]} />
      {running ? (
        <p class="expman-quiet">Checking… {note}</p>
      ) : (
        !!verdict && (
          <p>
            {verdict} {given_up ? '' : note}
          </p>
        )
      )}
    </div>
  );
}
