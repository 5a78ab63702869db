/** How a run was made, and how several runs differ in their parameters and their source. */
import { Facts, Problems } from '../controls';
import { formatPlan } from '../format';
import type { Advice, RunTable, Source } from '../protocol';
import { useReply } from '../requests';
import { tally } from '../Status';

export function DetailsPane({ source, run }: { source: Source; run: RunTable }) {
  const [details, error] = useReply(() => source.request('details', { run: run.id }), [run]);
  return (
    <div class="expman-stack">
      <Problems texts={[error]} />
      {details && (
        <Facts facts={[['Trials', tally(run)], ['Plan', formatPlan(run)], ...details.facts]} />
      )}
      {details?.advice && <NextTime advice={details.advice} />}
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

function NextTime({ advice: { groups, options, saving } }: { advice: Advice }) {
  return (
    <details open class="expman-next-time">
      <summary>What to ask for next time</summary>
      <div class="expman-stack">
        {groups.map(({ title, needs }) => (
          <div key={title} role="group" aria-label={title}>
            <p class="expman-quiet">{title}:</p>
            <Facts facts={needs} />
          </div>
        ))}
        <pre aria-label="Options for the next run" tabIndex={0}>
          {options}
        </pre>
        <p>{saving}</p>
      </div>
    </details>
  );
}

const LINE_KINDS: Partial<Record<string, string>> = {
  '+': 'expman-added',
  '-': 'expman-removed',
  '@': 'expman-quiet',
};

export function DifferencePane({ source, runs }: { source: Source; runs: RunTable[] }) {
  const ids = runs.map(({ id }) => id);
  const [found, error] = useReply(() => source.request('diff', { runs: ids }), [runs]);
  const changed = found?.params.filter(([, ...values]) => new Set(values).size > 1) ?? [];
  return (
    <div class="expman-stack">
      <Problems texts={[error]} />
      {found && !changed.length && <p>The parameters are the same.</p>}
      {changed.length > 0 && (
        <div class="expman-table expman-plain">
          <table aria-label="Parameters that differ">
            {[['parameter', ...ids], ...changed].map((cells, row) => (
              <tr key={row}>
                {cells.map((cell, n) =>
                  row ? <td key={n}>{cell || '–'}</td> : <th key={n}>{cell}</th>,
                )}
              </tr>
            ))}
          </table>
        </div>
      )}
      {found && !found.sources.length && !source.readOnly && <p>The source code is the same.</p>}
      {found?.sources.map(({ run, name, lines }) => (
        <details key={run + name} open>
          <summary>
            {name}: from {ids[0]} to {run}
          </summary>
          <pre class="expman-code" tabIndex={0}>
            {lines.map((line, n) => (
              <div key={n} class={LINE_KINDS[line[0] ?? '']}>
                {line}
              </div>
            ))}
          </pre>
        </details>
      ))}
    </div>
  );
}
