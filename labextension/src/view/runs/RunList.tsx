/** A project's experiments, each with its runs. A click shows a run, and checkboxes compare several. */
import { Fragment } from 'preact';
import type { Experiment, RunHeading } from '../protocol';
import { useServices } from '../services';
import { finished, lacking, RunStatus } from '../Status';

export const createdAt = (run: Experiment['runs'][number]) => ('created' in run ? run.created : 0);

interface Props {
  experiments: Experiment[];
  chosen: string[];
  onChoose: (ids: string[]) => void;
}

export function RunList({ experiments, chosen, onChoose }: Props) {
  const { openTensorBoard } = useServices();
  const newest = ({ runs }: Experiment) => Math.max(...runs.map(createdAt));
  const toggle = (id: string) =>
    onChoose(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id]);
  return (
    <nav class="expman-runs" aria-label="Runs">
      {experiments
        .toSorted((a, b) => newest(b) - newest(a))
        .map(({ name, output_path, best, runs }) => (
          <details key={name} open aria-label={`Experiment ${name}`}>
            <summary>
              <strong>{name}</strong> {runs.length} run{runs.length > 1 && 's'}
            </summary>
            {openTensorBoard && (
              <button
                class="expman-board"
                aria-label={`TensorBoard for ${name}`}
                onClick={() => openTensorBoard(name)}
              >
                TensorBoard
              </button>
            )}
            <p class="expman-quiet expman-about">
              {best && (
                <span title={`Its best result: ${best}`}>
                  <span class="expman-star">★</span> {best}
                </span>
              )}
              <span title={`Its output path: ${output_path}`}>Outputs in {output_path}</span>
            </p>
            {runs.toReversed().map((run) => (
              <Fragment key={run.id}>
                <div class="expman-line" aria-current={chosen.includes(run.id)}>
                  <input
                    type="checkbox"
                    aria-label={`Compare ${run.id}`}
                    title="Select runs to compare them"
                    checked={chosen.includes(run.id)}
                    disabled={chosen.length === 1 && chosen[0] === run.id}
                    onChange={() => toggle(run.id)}
                  />
                  <button
                    aria-label={`Show ${run.id}`}
                    title={('best' in run && run.best) || undefined}
                    onClick={() => onChoose([run.id])}
                  >
                    <span class="expman-name">{run.id}</span>
                    {'status' in run ? (
                      <Standing run={run} />
                    ) : (
                      <span class="expman-error">unreadable</span>
                    )}
                  </button>
                </div>
                {'unreadable' in run && (
                  <p class="expman-quiet expman-unreadable">{run.unreadable}</p>
                )}
              </Fragment>
            ))}
          </details>
        ))}
    </nav>
  );
}

function Standing({ run }: { run: RunHeading }) {
  const failed = (run.counts.error ?? 0) + (run.counts.interrupted ?? 0);
  return (
    <>
      {failed > 0 ? (
        <span class="expman-error">{failed} failed</span>
      ) : (
        <span class="expman-quiet">
          {finished(run) - lacking(run)}
          {run.time_limit?.alone ? ' done' : `/${run.size}`}
        </span>
      )}
      <RunStatus run={run} brief />
    </>
  );
}
