/** Submits a run's frozen function again, with no kernel. */
import { Problems } from '../controls';
import { useReply } from '../requests';
import type { FormProps } from '../runs/Form';
import { SubmitForm } from './SubmitForm';

export function RunAgain({ source, run: { id: run }, onDone, onClose }: FormProps) {
  const [form, error] = useReply(() => source.request('form', { run }), [run]);
  if (!form) return <Problems texts={[error]} />;
  return (
    <SubmitForm
      {...{ source, form, onClose }}
      label="Submit"
      plan={(filled) => source.request('replan', { run, ...filled })}
      onSubmit={async (filled) => {
        const { id, message } = await source.request('again', { run, ...filled });
        onDone(message, id);
      }}
    >
      <p class="expman-quiet">Submit a new run with the same code as {run}.</p>
    </SubmitForm>
  );
}
