/** An experiment's TensorBoard. Opening this starts it. */
import { useEffect, useState } from 'preact/hooks';
import { Facts, Problems } from '../controls';
import { messageOf } from '../format';
import type { Board, Requests, Source } from '../protocol';

const LOOK_EVERY_MS = 1000;

export function TensorBoard({ source, experiment }: { source: Source; experiment: string }) {
  const [board, setBoard] = useState<Board | null>(null);
  const [error, setError] = useState('');
  const [lookError, setLookError] = useState('');
  const fail = (failure: unknown) => setError(messageOf(failure));
  const act = (action: Requests['tensorboard'][0]['action']) => (
    setError(''),
    source.request('tensorboard', { experiment, action }).then(setBoard, fail)
  );
  useEffect(() => {
    void act('start');
    const timer = setInterval(
      () =>
        source.request('board', { experiment }).then(
          (now) => (setBoard(now), setLookError('')),
          (failure) => setLookError(messageOf(failure)),
        ),
      LOOK_EVERY_MS,
    );
    return () => clearInterval(timer);
  }, []);
  if (!board) return <Problems texts={[error || lookError]} />;

  const url = new URL(board.url, location.href).href;
  const isRunning = board.status === 'running';
  return (
    <>
      <Facts
        facts={[
          ['Name', board.name],
          ['Output path', board.output_path],
          ['Status', board.status],
          ['URL', isRunning ? url : '–'],
        ]}
      />
      <Problems texts={[error || lookError, board.problem]} />
      <div class="expman-buttons">
        <button
          class="expman-primary"
          disabled={!isRunning}
          onClick={() => window.open(url, '_blank', 'noopener')}
        >
          Go to
        </button>
        {board.status === 'stopped' ? (
          <button onClick={() => act('start')}>Start</button>
        ) : (
          <button onClick={() => act('stop')}>Stop</button>
        )}
        <button
          title="Stop TensorBoard, and delete its event files. The runs are kept."
          disabled={!board.has_files}
          onClick={() => act('delete')}
        >
          Delete
        </button>
      </div>
    </>
  );
}
