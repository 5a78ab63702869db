/**
 * The settings of some lines or rows, short enough for a legend and still different from each other.
 * Python draws pictures where there is no browser, so it has this rule too. Both pass tests/data/legends.json.
 */
const LONGEST_VALUE = 40;

/** Takes each line's settings, such as `lr=0.1`. What tells two lines apart stays, even beyond `room`. */
export function shortened(settings: string[][], room: number): string[][] {
  if (settings.every((own) => own.join(', ').length <= room)) return settings;
  const rows = settings.map(
    (own) => new Map(own.map((text) => text.split(/=(.*)/s, 2) as [string, string])),
  );
  const keys = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const worded = new Map(
    keys.map((key) => {
      const name = shortName(key, keys);
      const short = shortener([...new Set(rows.flatMap((row) => row.get(key) ?? []))]);
      return [key, (value = '') => `${name}=${short(value)}`];
    }),
  );
  const kinds = (some: string[]) =>
    new Set(rows.map((row) => JSON.stringify(some.map((key) => row.get(key))))).size;
  const texts = (some: string[]) =>
    rows.map((row) => [
      ...keys
        .filter((key) => some.includes(key) && row.has(key))
        .map((key) => worded.get(key)?.(row.get(key)) ?? ''),
      ...([...row.keys()].some((key) => !some.includes(key)) ? ['…'] : []),
    ]);

  const kept: string[] = [];
  for (const all = kinds(keys); kinds(kept) < all;) {
    const gains = keys.map((key) => kinds([...kept, key]));
    kept.push(keys[gains.indexOf(Math.max(...gains))] as string);
  }
  const varying = keys.filter((key) => kinds([key]) > 1);
  for (const key of new Set([...varying, ...keys]))
    if (texts([...kept, key]).every((own) => own.join(', ').length <= room)) kept.push(key);
  return texts(kept);
}

/** Where there is no second line. If the names leave too little room, the values stand alone. */
export function onOneLine(settings: string[][], room: number): string[] {
  const short = shortened(settings, room);
  const fits = short.every((own) => own.join(', ').length <= room);
  return short.map((own) =>
    own.map((text) => (fits ? text : text.replace(/^.*?=/s, ''))).join(', '),
  );
}

/** The shortest end of a dotted name that no other name has. */
function shortName(key: string, keys: string[]): string {
  const dotted = (name: string) => `.${name.replaceAll('/', '.')}`;
  const others = keys.filter((other) => other !== key).map(dotted);
  const ends = [...key.matchAll(/[./](?=[\p{L}_])/gu)].map(({ index }) => key.slice(index + 1));
  return ends.findLast((end) => !others.some((other) => other.endsWith(dotted(end)))) ?? key;
}

/** Long values lose the words that they all start with, and then the end that none needs. */
function shortener(values: string[]): (value: string) => string {
  if (values.every(({ length }) => length <= LONGEST_VALUE)) return (value) => value;
  const [first = '', second] = values;
  let shared = 0;
  while (second !== undefined && values.every((value) => value[shared] === first[shared])) shared++;
  const start = Math.max(0, first.slice(0, shared).search(/[/ ][^/ ]*$/));
  let end = start + LONGEST_VALUE;
  while (
    new Set(values.map((value) => value.slice(0, end))).size < values.length ||
    values.some((value) => /[\d.e-]{2}/.test(value.slice(end - 1, end + 1)))
  )
    end++; // a number without its end would be another number
  return (value) => `${start ? '…' : ''}${value.slice(start, end)}${value.length > end ? '…' : ''}`;
}
