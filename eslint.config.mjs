import js from '@eslint/js';
import ts from 'typescript-eslint';

export default ts.config(
  { ignores: ['labextension/lib'] },
  js.configs.recommended,
  ts.configs.strict,
  {
    files: ['labextension/src/view/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: ['@jupyterlab/*', '@lumino/*', '**/lab/*', '**/widget/*'] },
      ],
    },
  },
);
