/** Takes things out of the view: a report, a table or a trial's file. */
import type { Actions } from './actions';
import type { AboutFile, ReportCell, ReportPage, Source } from './protocol';
import type { Item } from './services';

const NAMED_RUNS = 3; // in a file's name

export function exportItems(source: Source, runs: string[], actions: Actions): Item[] {
  const [run = ''] = runs;
  const more = runs.length - NAMED_RUNS;
  const saving = (name: string, get: () => Promise<string>) => () =>
    actions.attempt('Exporting…', async () => saveAs(name, [await get()]));
  return [
    [
      'Report, into the notebook',
      () => actions.insert(() => source.request('report', { runs }) as Promise<ReportCell>),
    ],
    [
      'Report, as HTML',
      saving(
        `${runs.slice(0, NAMED_RUNS).join('_')}${more > 0 ? `_and_${more}_more` : ''}.html`,
        async () => ((await source.request('report', { runs, html: true })) as ReportPage).page,
      ),
    ],
    [
      'Table, as CSV',
      runs.length === 1 &&
        saving(`${run}.csv`, async () => `\ufeff${(await source.request('csv', { run })).text}`),
    ],
  ];
}

function follow(href: string, name: string): void {
  Object.assign(document.createElement('a'), {
    href,
    download: name.replace(/[/\\:]/g, '-'),
  }).click();
}

export function saveAs(name: string, parts: BlobPart[]): void {
  const url = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  follow(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

const bytesOf = (base64: string) =>
  Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

export async function saveFile(source: Source, file: AboutFile): Promise<void> {
  const name =
    file.name === 'output'
      ? `${file.run}-${file.trial}.output`
      : (file.name.split('/').at(-1) ?? '');
  if (source.urlOf) return follow(source.urlOf(file), name);
  const parts = [];
  for (let offset = 0; ;) {
    const { data, size } = await source.request('file', { ...file, offset });
    const part = bytesOf(data);
    parts.push(part);
    offset += part.length;
    if (offset >= size || !part.length) return saveAs(name, parts);
  }
}
