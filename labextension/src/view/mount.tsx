/** The view's entry points, for any host that can supply a source. */
import { type ComponentChild, render } from 'preact';
import { useState } from 'preact/hooks';
import { QuestionBody } from './actions';
import { TensorBoard } from './charts/TensorBoard';
import type { Source } from './protocol';
import { useRefresh } from './requests';
import { type ProjectProps, ProjectView } from './runs/ProjectView';
import { Workbench } from './runs/Workbench';
import { type Question, type Services, ServicesContext } from './services';
import { Visits } from './storage';

/** A notebook takes plain keys as commands, such as D, D to delete the cell. Its other shortcuts pass. */
function keepPlainKeys(event: KeyboardEvent): void {
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (!isShortcut && !/^(F\d+|Escape)$/.test(event.key)) event.stopPropagation();
}

/** Returns the function that takes it down. */
export function mount(
  element: HTMLElement,
  view: ComponentChild,
  services: Services = {},
): () => void {
  render(
    <ServicesContext.Provider value={services}>
      {/* The last two classes keep MathJax away from dollar signs in users' text. */}
      <div class="expman tex2jax_ignore mathjax_ignore" onKeyDown={keepPlainKeys}>
        {view}
      </div>
    </ServicesContext.Provider>,
    element,
  );
  return () => render(null, element);
}

function SomeRuns({ source, first }: { source: Source; first: string[] }) {
  const [ids, onChoose] = useState(first);
  const { revision, reload, error, tool } = useRefresh(async () => {
    const refreshes = ids.map((run) => source.request('refresh', { run }));
    await Promise.allSettled(refreshes); // one's failure must not have the others read too early
    await Promise.all(refreshes);
  });
  return (
    <Workbench
      key={ids.join('\n')}
      {...{ source, ids, revision, onChoose }}
      problems={[error]}
      refresh={!source.subscribe && tool}
      onChanged={reload}
    />
  );
}

export interface Shown {
  ids: string[];
  /** With the list of all the project's runs. */
  browse: boolean;
}

export function mountRuns(
  element: HTMLElement,
  source: Source,
  { ids, browse }: Shown,
  services?: Services,
): () => void {
  const key = ids.join('\n');
  const view = browse ? (
    <ProjectView key={key} source={source} visits={0} chosen={ids} />
  ) : (
    <SomeRuns key={key} source={source} first={ids} />
  );
  return mount(element, view, services);
}

/** Call it again with more `visits` to list the runs anew, or with another `key` to start afresh. */
export function mountProject(
  element: HTMLElement,
  key: string,
  props: ProjectProps,
  services: Services,
): () => void {
  return mount(
    element,
    <Visits.Provider value={props.visits}>
      <ProjectView key={key} {...props} />
    </Visits.Provider>,
    services,
  );
}

export function mountQuestion(element: HTMLElement, question: Question): () => void {
  return mount(element, <QuestionBody {...question} />);
}

export function mountTensorBoard(
  element: HTMLElement,
  source: Source,
  experiment: string,
): () => void {
  return mount(element, <TensorBoard {...{ source, experiment }} />);
}
