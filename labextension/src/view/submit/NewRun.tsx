/** Submits a file of the project, or a copy of an example, with no kernel. */
import { useState } from 'preact/hooks';
import { Problems } from '../controls';
import type { Programs, Source } from '../protocol';
import { useReply } from '../requests';
import { Choice, Field, type Typed } from '../runs/Form';
import { type Filled, SubmitForm } from './SubmitForm';

interface Props {
  source: Source;
  /** The one to begin with, from the source's folder. */
  file?: string;
  onDone: (message: string, id: string) => void;
  onClose: () => void;
}

/** No path has this in it. */
const EXAMPLE = 'example//';

export function NewRun({ file = '', ...props }: Props) {
  const [programs, error] = useReply(() => props.source.request('programs', {}), []);
  const [chosen, choose] = useState(file);
  if (!programs) return <Problems texts={[error]} />;
  return (
    <>
      <div class="expman-form">
        <label class="expman-long">
          Code
          <select
            aria-label="Code"
            value={chosen}
            onChange={(event) => choose(event.currentTarget.value)}
          >
            <option value="" disabled>
              Choose a file or an example
            </option>
            <optgroup label={programs.files.length ? 'In this project' : 'No files here yet'}>
              {[...new Set([...programs.files, file])].filter(Boolean).map((path) => (
                <option key={path} value={path}>
                  {path}
                </option>
              ))}
            </optgroup>
            <optgroup label="A new copy of an example">
              {programs.examples.map(([name, title]) => (
                <option key={name} value={EXAMPLE + name}>
                  {title}
                </option>
              ))}
            </optgroup>
          </select>
        </label>
      </div>
      {chosen ? (
        <OfProgram key={chosen} {...props} {...{ programs, chosen }} />
      ) : (
        <p class="expman-quiet">
          Sweep a notebook, a script, or a function in a .py file. Nothing runs until you press Run.
          {programs.is_cut && ' If your file is not listed, right-click it in the file browser.'}
        </p>
      )}
    </>
  );
}

function OfProgram(props: Props & { programs: Programs; chosen: string }) {
  const { source, programs, chosen, onDone, onClose } = props;
  const example = chosen.startsWith(EXAMPLE) ? chosen.slice(EXAMPLE.length) : '';
  const [wanted, setFunction] = useState<string>();
  const [program, error] = useReply(
    () => source.request('program', { example, file: example ? '' : chosen, function: wanted }),
    [wanted],
  );
  const [repeats, setRepeats] = useState(false); // an earlier run
  if (!program) return <Problems texts={[error]} />;
  const { file, functions, form } = program;
  const isNotebook = file.endsWith('.ipynb');
  const request = (filled: Filled, typed: Typed) => ({
    ...{ ...filled, file, example, function: program.function },
    ...{ arguments: typed('arguments'), python: typed('python'), again: !!typed('again') },
  });
  return (
    <>
      {functions.length > 1 && !example && (
        <div class="expman-form">
          <Choice
            label="Function"
            value={wanted ?? program.function}
            choices={functions.map((name) => [name, name || 'none: run it as a script'])}
            onChange={(event) => setFunction(event.currentTarget.value)}
          />
        </div>
      )}
      <Problems texts={[error]} />
      <SubmitForm
        key={program.function}
        {...{ source, form, onClose }}
        label="Run"
        name={program.function || file.replace(/^.*\/|\.\w+$/g, '')}
        prints={!program.function}
        plan={(filled, typed) => source.request('plan', request(filled, typed))}
        onSubmit={async (filled, typed) => {
          const reply = await source.request('start', request(filled, typed));
          setRepeats(reply.is_repeat);
          if (reply.is_repeat) throw new Error(reply.message);
          onDone(reply.message, reply.id);
        }}
        last={repeats && <Field label="Run it anyway" name="again" type="checkbox" />}
      >
        <p class="expman-quiet expman-small" title={programs.folder}>
          {example && `Run saves the example as ${file}, which you can then edit. `}
          {!example && 'The file runs as it was last saved. '}
          An empty field keeps the code’s own value.
        </p>
        {programs.pythons.length > 1 && (
          <Choice label="Python" name="python" first={program.python} choices={programs.pythons} />
        )}
        {!program.function && !isNotebook && (
          <Field label="Arguments" name="arguments" placeholder="fixed, such as fit --quiet" />
        )}
      </SubmitForm>
    </>
  );
}
