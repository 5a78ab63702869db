/** How a run was made. */
import { Facts } from './Facts';
import { Problems } from './Feedback';
import type { RunTable, Source } from './protocol';
import { useReply } from './useReply';

export function DetailsPane({ source, run }: { source: Source; run: RunTable }) {
  const [details, error] = useReply(() => source.request('details', { run: run.id }), [run]);
  return (
    <div class="expman-stack">
      <Problems texts={[error]} />
      {details && <Facts facts={details.facts} />}
      {details?.texts.map(([title, text], index) => (
        <details key={title} open={index === 0}>
          <summary>{title}</summary>
          <pre class="expman-code" tabIndex={0}>
            {text}
          </pre>
        </details>
      ))}
    </div>
  );
}
