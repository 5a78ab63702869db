// Bundles the widget's two scripts into the Python package: its loader, and the whole view.
import process from 'node:process';
import { buildSync, context } from 'esbuild';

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

const build = await context({
  entryPoints: {
    loader: 'labextension/src/widget/loader.ts',
    view: 'labextension/src/widget/standalone.ts',
  },
  outdir: 'jupyter_expman/static',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  plugins: [sheetsAsText],
  logLevel: 'warning',
});
if (process.argv.includes('--watch')) {
  await build.watch();
} else {
  await build.rebuild();
  await build.dispose();
}
