import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import gpuPtr from 'gpu-ptr/eslint';
import tseslint from 'typescript-eslint';

// A layer imports only from the rows below it.
const LAYERS = [
  ['cli'],
  ['playwright', 'eslint'],
  ['testing', 'node'],
  ['containers'],
  ['compute', 'streams'],
  ['textures'],
  ['algorithms'],
  ['owners'],
  ['pointers'],
  ['transfer'],
  ['kernels'],
  ['memory'],
  ['queue'],
  ['staging'],
  ['commands'],
  ['lifetime'],
  ['usage'],
  ['device'],
  ['core'],
];

const layering = LAYERS.flatMap((row, rank) =>
  row.map((layer) => {
    const above = LAYERS.slice(0, rank + 1).flat();
    const forbidden = [
      ...above.filter((other) => other !== layer).map((other) => `${other}/`),
      'index',
    ];
    const patterns = [
      {
        regex: `\\.\\./(${forbidden.join('|')})`,
        // `copy` and `fill` name views of texels in their overloads, and load no code for them.
        allowTypeImports: layer === 'algorithms',
        message: 'Import only from lower layers.',
      },
    ];
    if (!['node', 'playwright', 'eslint', 'cli'].includes(layer)) {
      patterns.push({ regex: '^[^.]', allowTypeImports: true, message: 'Depend on nothing.' });
    }
    return {
      files: [`lib/${layer}/**`],
      rules: { 'no-restricted-imports': ['error', { patterns }] },
    };
  }),
);

export default defineConfig(
  { ignores: ['dist', 'coverage', 'docs/api', 'reports', '.*/'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['**/*.{js,mjs}'],
    languageOptions: { globals: { console: false, module: false, process: false } },
  },
  {
    files: ['jest.config.js'],
    languageOptions: { sourceType: 'commonjs' },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    files: ['lib/**'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // Methods are passed unbound to mark where a stack starts, and never called that way.
      '@typescript-eslint/unbound-method': 'off',
    },
  },
  {
    files: ['lib/**'],
    ignores: ['lib/{node,playwright,eslint,cli}/**'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...['process', 'Buffer', 'navigator', 'GPUBufferUsage', 'GPUMapMode', 'GPUShaderStage'],
      ],
    },
  },
  layering,
  {
    files: ['docs/examples/**/*.{ts,mts}'],
    extends: [gpuPtr.configs.recommended],
    languageOptions: { parserOptions: { projectService: true } },
    // The demo's deliberate leak has to be found, or the rules are not seeing the library's types.
    linterOptions: { reportUnusedDisableDirectives: 'error' },
  },
  {
    files: ['spec/**', 'docs/**'],
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/no-explicit-any': 'off',
      '@typescript-eslint/no-require-imports': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true }],
    },
  },
);
