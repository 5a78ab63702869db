/** The trials of one group, to choose from. */
import { formatValue } from './format';
import type { Row } from './sheet';
import { StatusLabel } from './Status';

const seedOf = ({ run, trial }: Row) =>
  formatValue(trial.values[run.columns.findIndex((c) => c.kind === 'param' && c.key === 'seed')]);

interface Props {
  members: Row[];
  selected: string;
  onSelect: (id: string) => void;
}

export function Seeds({ members, selected, onSelect }: Props) {
  return (
    <div class="expman-buttons expman-seeds" role="group" aria-label="Seeds">
      <span class="expman-quiet">seed</span>
      {members.map((row) => (
        <button
          key={row.id}
          title={`Trial ${row.trial.number}`}
          aria-pressed={row.id === selected}
          onClick={() => onSelect(row.id)}
        >
          <StatusLabel status={row.trial.status} />
          {seedOf(row) || 'default'}
        </button>
      ))}
    </div>
  );
}
