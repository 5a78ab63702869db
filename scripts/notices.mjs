// Gathers the licence notices of bundled JavaScript from the installed packages.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const LAB_NOTICES = 'jupyter_expman/labextension/static/third-party-licenses.json';
const read = (path) => readFileSync(path, 'utf8').replaceAll('\r', '');

/** A package's licence file, then what its files say of the code that they bundle in turn. */
function noticeOf(folder, files = []) {
  const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} is bundled, but has no licence file to ship with it.`);
  const comments = files.flatMap((file) => [...read(file).matchAll(/^\/\*!(.*?)\*\//gms)]);
  const texts = [read(`${folder}/${licence}`), ...comments.map((found) => found[1])];
  const extractedText = texts.map((text) => text.trim()).join('\n\n');
  return { name, versionInfo: version, licenseId: license, extractedText };
}

/** One notice for each package that these files belong to. */
export function noticesOf(files) {
  const folderOf = (file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0];
  const folders = [...new Set(files.map(folderOf))].filter(Boolean).sort();
  const filesIn = (folder) => files.filter((file) => folderOf(file) === folder);
  return folders.map((folder) => noticeOf(folder, filesIn(folder)));
}

/** The comment that ends a script with these files in it, and with esbuild's own helpers. */
export function noticeComment(files) {
  const notices = noticesOf(files);
  if (!notices.length) return '';
  const text = [...notices, noticeOf('node_modules/esbuild')]
    .map(({ name, versionInfo, extractedText }) => `${name} ${versionInfo}\n\n${extractedText}`)
    .join('\n\n---\n\n');
  // A report's page has the script inline, where these would end it or hide its end.
  if (/\*\/|<\/?script|<!--/i.test(text)) throw new Error('A notice cannot go into a comment.');
  return `/*! The third-party code in this script:\n\n${text}\n*/\n`;
}

/**
 * Adds to the list that JupyterLab shows under Help > Licenses. Its builder leaves out the
 * modules that Rspack merges, such as Preact; Rspack's runtime; and the notices inside plotly.js.
 */
export function completeLabNotices(files) {
  const listed = JSON.parse(read(LAB_NOTICES)).packages;
  const all = [...listed, ...noticesOf(files), noticeOf('node_modules/@rspack/core')];
  const packages = [...new Map(all.map((notice) => [notice.name, notice])).values()];
  writeFileSync(LAB_NOTICES, JSON.stringify({ packages }, null, 2));
}
