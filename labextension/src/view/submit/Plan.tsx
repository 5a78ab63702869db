/** What a form would submit as it stands: its trials, its jobs and the equal line. */
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../format';
import type { Plan } from '../protocol';

const PAUSE_MS = 250;

export interface Planned {
  plan?: Plan;
  problem?: string;
  /** The form has changed since. */
  isStale?: boolean;
}

/** Ask once the typing pauses. `edits` counts the changes. */
export function usePlan(ask: () => Promise<Plan>, edits: number): Planned {
  const [reply, setReply] = useState<Planned & { edits?: number }>({});
  useEffect(() => {
    let current = true;
    const timer = setTimeout(async () => {
      try {
        const plan = await ask();
        if (current) setReply({ plan, edits });
      } catch (failure) {
        if (current) setReply({ problem: messageOf(failure), edits });
      }
    }, edits && PAUSE_MS);
    return () => ((current = false), clearTimeout(timer));
  }, [edits]);
  return { ...reply, isStale: reply.edits !== edits };
}

/** A browser would break an option after its first dash. */
const unbroken = (line: string) =>
  line.split(/(?<= )(--[\w-]+)/).map((part, n) => (n % 2 ? <span key={n}>{part}</span> : part));

/** A problem here holds nothing back: only a submission can tell for sure. */
export function PlanSummary({ plan, problem, isStale, refusal }: Planned & { refusal: string }) {
  if (problem && problem === refusal) return null;
  return (
    <div class="expman-plan" role="status" aria-label="Plan" data-stale={!!isStale}>
      {problem && <p class="expman-problem">{problem}</p>}
      {plan && (
        <>
          {plan.warnings.map((text) => (
            <p key={text} class="expman-problem">
              {text}
            </p>
          ))}
          <p>
            <strong>{plan.trials}</strong> {plan.jobs}
          </p>
          <p class="expman-quiet expman-small">{plan.about_line}</p>
          {plan.line && <pre class="expman-copy">{unbroken(plan.line)}</pre>}
        </>
      )}
    </div>
  );
}
