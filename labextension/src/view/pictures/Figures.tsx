/** Figures and texts that are at hand, with no slider: a report's, or those that have no step. */
import type { Figure } from '../protocol';
import { Content } from './Content';

function Captioned({ figure }: { figure: Figure }) {
  const { name, trial, step } = figure;
  const isAlone = trial === undefined;
  return (
    <figure aria-label={isAlone ? `Figure ${name}` : `${name}, trial ${trial}`}>
      <figcaption title={name}>
        <span class="expman-name">{isAlone ? name : `trial ${trial}`}</span>
        {typeof step === 'number' && <small>step {step}</small>}
      </figcaption>
      <Content name={name} content={figure} />
    </figure>
  );
}

function Gallery({ figures }: { figures: Figure[] }) {
  return (
    <div class="expman-gallery">
      {figures.map((figure) => (
        <Captioned key={`${figure.name} ${figure.trial}`} figure={figure} />
      ))}
    </div>
  );
}

/** Several trials' figures of one name stand side by side. */
export function Figures({ figures }: { figures: Figure[] }) {
  const ofTrials = figures.filter(({ trial }) => trial !== undefined);
  return (
    <div class="expman-stack expman-pictures">
      {!ofTrials.length && <Gallery figures={figures} />}
      {[...new Set(ofTrials.map(({ name }) => name))].map((name) => (
        <section key={name} aria-label={`Pictures of ${name}`}>
          <h4 title={name}>{name}</h4>
          <Gallery figures={ofTrials.filter((figure) => figure.name === name)} />
        </section>
      ))}
    </div>
  );
}
