/** The view's entry points, for any host that can supply a source. */
import { type ComponentChild, render } from 'preact';
import { Problems } from './Feedback';
import { ProjectView } from './ProjectView';
import type { Source } from './protocol';
import { RunView } from './RunView';
import { useRefresh } from './useRefresh';

function mount(element: HTMLElement, view: ComponentChild): () => void {
  // The last two classes keep MathJax away from dollar signs in users' text.
  render(<div class="expman tex2jax_ignore mathjax_ignore">{view}</div>, element);
  return () => render(null, element);
}

function OneRun({ source, id }: { source: Source; id: string }) {
  const { revision, reload, error, button } = useRefresh(() =>
    source.request('refresh', { run: id }),
  );
  return (
    <>
      <Problems texts={[error]} />
      <RunView source={source} id={id} revision={revision} onChanged={reload}>
        {!source.subscribe && button}
      </RunView>
    </>
  );
}

/** Show one run. Returns the function that takes it down. */
export function mountRun(element: HTMLElement, source: Source, id: string): () => void {
  return mount(element, <OneRun key={id} source={source} id={id} />);
}

/** Show a project. Call it again with more `visits` to list its runs anew, or with another `key`. */
export function mountProject(
  element: HTMLElement,
  source: Source,
  key: string,
  visits: number,
): () => void {
  return mount(element, <ProjectView key={key} source={source} visits={visits} />);
}
