/** A report: its summary, the read-only workbench, and what backs it up. */
import type { ComponentChildren } from 'preact';
import { useErrorBoundary, useMemo } from 'preact/hooks';
import { Facts } from '../view/controls';
import { formatParam, formatValue, isMean } from '../view/format';
import { mount } from '../view/mount';
import { Figures } from '../view/pictures/Figures';
import type { Report, ReportPart, Value } from '../view/protocol';
import { Workbench } from '../view/runs/Workbench';
import { reportSource, unpack } from './source';

const nothing = () => undefined;

function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="expman-stack" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

const factsOf = (params: [string, Value][]) =>
  params.map(([name, value]): [string, string] => [name, formatParam(value)]);

function Best({ part: { table, best } }: { part: ReportPart }) {
  return (
    best && (
      <div class="expman-box expman-winner" aria-label={`The best of ${table.id}`}>
        <p class="expman-quiet">
          <span class="expman-star">★</span> Best of {table.id}: trial {table.best}
        </p>
        <p class="expman-score">
          {table.objective_label} {formatValue(table.best_score)}
        </p>
        <Facts facts={factsOf(best)} />
      </div>
    )
  );
}

function BestMean({ part: { table, best_mean: params } }: { part: ReportPart }) {
  const score = table.seeds?.best_score;
  return (
    params &&
    isMean(score) && (
      <div class="expman-box expman-winner" aria-label={`The best mean of ${table.id}`}>
        <p class="expman-quiet">
          <span class="expman-star">★</span> Best mean of {table.id}: over {score.n} seed
          {score.n > 1 && 's'}
        </p>
        <p class="expman-score">
          {table.objective_label} {formatValue(score)}
        </p>
        <Facts facts={factsOf(params)} />
      </div>
    )
  );
}

function Unbeaten({ part: { table, unbeaten = [] } }: { part: ReportPart }) {
  const [header = [], ...rows] = unbeaten;
  const scores = (cells: string[]) => [1, 2].map((n) => `${header[n]}: ${cells[n]}`).join(', ');
  return rows.length ? (
    <div class="expman-box expman-winner" aria-label={`The best of ${table.id}`}>
      <p class="expman-quiet">
        <span class="expman-star">★</span> Trials of {table.id}{' '}
        {table.seeds ? 'whose means no other setting' : 'that no other trial'} beats in both
        objectives
      </p>
      <Facts
        facts={rows.map((row) => [
          `${header[0] === 'trials' ? 'Trials' : 'Trial'} ${row[0]}`,
          `${scores(row)}. ${row[3]}`,
        ])}
      />
    </div>
  ) : null;
}

function Appendix({ part, suffix }: { part: ReportPart; suffix: string }) {
  return (
    <>
      {part.figures.length > 0 && (
        <Section title={`Figures${suffix}`}>
          <Figures figures={part.figures} />
        </Section>
      )}
      {part.notes.length > 0 && (
        <Section title={`Notes${suffix}`}>
          {part.notes.map((note) => (
            <p key={note}>{note}</p>
          ))}
        </Section>
      )}
      <Section title={`Provenance${suffix}`}>
        <Facts facts={part.details.facts} />
        {part.details.texts.map(([title, text]) => (
          <details key={title}>
            <summary>{title}</summary>
            <pre class="expman-code">{text}</pre>
          </details>
        ))}
        <p class="expman-quiet">{part.left_out.join(' ')}</p>
      </Section>
    </>
  );
}

function ReportView({ report }: { report: Report }) {
  const source = useMemo(() => reportSource(report), [report]);
  const ids = report.runs.map(({ table }) => table.id);
  return (
    <article class="expman-report expman-stack">
      <h2>{report.title}</h2>
      <div class="expman-winners">
        {report.runs.map((part) => [
          <BestMean key={`${part.table.id} mean`} part={part} />,
          <Best key={part.table.id} part={part} />,
          <Unbeaten key={`${part.table.id} unbeaten`} part={part} />,
        ])}
      </div>
      <Workbench {...{ source, ids }} revision={0} onChanged={nothing} onChoose={nothing} />
      {report.runs.map((part) => (
        <Appendix
          key={part.table.id}
          part={part}
          suffix={ids.length > 1 ? ` of ${part.table.id}` : ''}
        />
      ))}
    </article>
  );
}

function Guarded({ packed, onBroken }: { packed: unknown; onBroken: () => void }) {
  const [error] = useErrorBoundary(onBroken);
  return error ? null : <Unpacked packed={packed} />;
}

const Unpacked = ({ packed }: { packed: unknown }) => (
  <ReportView report={useMemo(() => unpack(packed), [packed])} />
);

/** `onBroken` is called if it cannot be shown, at once or later. The host then shows the plain HTML. */
export function mountReport(
  element: HTMLElement,
  packed: unknown,
  onBroken: () => void,
): () => void {
  return mount(element, <Guarded {...{ packed, onBroken }} />);
}
