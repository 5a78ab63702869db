/** A source that answers from the data inside a report. That data can come from anyone. */
import {
  type Report,
  REPORT_FORMAT,
  type ReportPart,
  type Requests,
  type Source,
  type Value,
} from '../view/protocol';

function adler32(ascii: string): number {
  let [low, high] = [1, 0];
  for (let at = 0; at < ascii.length; at++) {
    low = (low + ascii.charCodeAt(at)) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}

/** Throws if it is damaged, or of a newer format. */
export function unpack(packed: unknown): Report {
  const { format, adler32: sum, data } = packed as Record<string, unknown>;
  if (format !== REPORT_FORMAT || typeof data !== 'string' || adler32(data) !== sum)
    throw new Error('This report is damaged, or a newer jupyter-expman made it.');
  return JSON.parse(data) as Report;
}

export function reportSource(report: Report): Source {
  const partOf = (id: string) => report.runs.find(({ table }) => table.id === id) as ReportPart;
  const answers: { [Name in keyof Requests]?: (args: Requests[Name][0]) => Requests[Name][1] } = {
    run: ({ run }) => partOf(run).table,
    diff: () => report.difference,
    order: () => report.order ?? { trials: [], settings: [] },
    curves: ({ run, trials = [], metrics, grouped }) => ({
      curves: (partOf(run)[grouped ? 'bands' : 'curves'] ?? []).filter(
        ({ trial, metric }) => trials.includes(trial) && metrics?.includes(metric),
      ),
      problem: null,
    }),
    trial({ run, trial }) {
      const { table, trials } = partOf(run);
      const [reason = '', ...warnings] = trials[trial] ?? [];
      const { values = [], lacks } = table.trials.find(({ number }) => number === trial) ?? {};
      const params = table.columns.flatMap(({ kind, key }, n): [string, Value][] =>
        kind === 'param' && !lacks?.includes(n) ? [[key, values[n] ?? null]] : [],
      );
      return {
        params,
        seed: null,
        parent: null,
        thinned_by: null,
        reason,
        warnings,
        error: '',
        attempts: [],
        log: '',
        files: [],
        figures: [],
      };
    },
  };
  return {
    readOnly: true,
    async request(name, args) {
      const answer = answers[name];
      if (!answer) throw new Error('A report is read-only. Open the run itself to do that.');
      return answer(args);
    },
  };
}
