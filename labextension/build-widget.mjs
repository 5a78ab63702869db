// Bundles the widget's two scripts into the Python package: its loader, and the whole view.
import { appendFileSync } from 'node:fs';
import process from 'node:process';
import { buildSync, context } from 'esbuild';
import { completeLabNotices, noticeComment } from '../scripts/notices.mjs';

/** Imports a style sheet as one text, with the sheets that it imports in it. */
const sheetsAsText = {
  name: 'sheets-as-text',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.css$/ }, ({ path }) => {
      const options = { bundle: true, minify: true, write: false, metafile: true };
      const { outputFiles, metafile } = buildSync({ entryPoints: [path], ...options });
      return {
        contents: outputFiles[0].text,
        loader: 'text',
        watchFiles: Object.keys(metafile.inputs),
      };
    }),
};

/** The view travels alone, to a widget or in a report's page, so it has its notices in it. */
const withNotices = {
  name: 'with-notices',
  setup: ({ onEnd }) =>
    onEnd(({ metafile }) => {
      for (const [path, { inputs }] of Object.entries(metafile?.outputs ?? {})) {
        appendFileSync(path, noticeComment(Object.keys(inputs)));
      }
    }),
};

const build = await context({
  entryPoints: {
    loader: 'labextension/src/widget/loader.ts',
    view: 'labextension/src/widget/standalone.ts',
  },
  outdir: 'jupyter_expman/static',
  // One script holds all, so the larger Plotly serves for both.
  alias: { 'plotly.js-basic-dist-min': 'plotly.js-cartesian-dist-min' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  metafile: true,
  legalComments: 'none',
  plugins: [sheetsAsText, withNotices],
  logLevel: 'warning',
});
if (process.argv.includes('--watch')) {
  await build.watch();
} else {
  const { metafile } = await build.rebuild();
  // The lab extension bundles the same view, with both Plotlys.
  const basic = 'node_modules/plotly.js-basic-dist-min/plotly-basic.min.js';
  completeLabNotices([...Object.keys(metafile.inputs), basic]);
  await build.dispose();
}
