// Bundles the widget's two scripts into the Python package: its loader, and the whole view.
import process from 'node:process';
import { context } from 'esbuild';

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
  loader: { '.css': 'text' },
  logLevel: 'warning',
});
if (process.argv.includes('--watch')) {
  await build.watch();
} else {
  await build.rebuild();
  await build.dispose();
}
