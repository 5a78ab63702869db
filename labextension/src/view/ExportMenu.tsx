/** Takes runs out of the view: as a report, or as a table. */
import type { Actions } from './actions';
import { type Item, Menu } from './Menu';
import type { Source } from './protocol';
import { saveAs } from './saving';

export function ExportMenu({
  source,
  runs,
  actions,
}: {
  source: Source;
  runs: string[];
  actions: Actions;
}) {
  const [run = ''] = runs;
  const saving = (name: string, get: () => Promise<string>) => () =>
    actions.attempt('Exporting…', async () => saveAs(name, [await get()]));
  const items: Item[] = [
    ['Report, into the notebook', () => actions.insert(() => source.request('report', { runs }))],
    [
      'Report, as HTML',
      saving(
        `${run}.html`,
        async () => (await source.request('report', { runs, html: true })).page ?? '',
      ),
    ],
    [
      'Table, as CSV',
      runs.length === 1 &&
        saving(`${run}.csv`, async () => `\ufeff${(await source.request('csv', { run })).text}`),
    ],
  ];
  return <Menu label="Report" items={items} />;
}
