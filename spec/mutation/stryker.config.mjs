// Mutation testing of the pure code, with tests that need no GPU.
// Usage: npm run mutate [-- --mutate lib/core/layout.ts]

/** To add some code, list it here beside the tests that should notice a change to it. */
const SUBJECTS = [
  { code: ['lib/core/layout.ts'], tests: ['spec/core/layout.spec.ts'] },
  {
    code: ['lib/kernels/{plan,kernel,copy-shader,elements,rows,shuffle,vectors}.ts'],
    tests: ['spec/kernels/{plans,proof}.spec.ts'],
  },
  {
    code: [
      'lib/commands/{access-history,span-tree,spans}.ts',
      'lib/commands/{command-log,range-list,range-table,recorded-work,schedule}.ts',
    ],
    tests: ['spec/commands/{access-history,command-log,schedule}.spec.ts'],
  },
  { code: ['lib/core/range-map.ts'], tests: ['spec/core/range-map.spec.ts'] },
  {
    code: ['lib/memory/{free-ranges,size-classes}.ts'],
    tests: ['spec/memory/free-ranges.spec.ts'],
  },
];

// The planner's proof runs once for each mutant, so it takes a sample of its cases.
process.env.RUNS ??= '0.02';

export default {
  mutate: SUBJECTS.flatMap(({ code }) => code),
  testRunner: 'jest',
  jest: {
    config: {
      testMatch: SUBJECTS.flatMap(({ tests }) => tests).map((path) => `<rootDir>/${path}`),
      transform: { '\\.ts$': ['ts-jest', { tsconfig: 'spec/tsconfig.json' }] },
      moduleNameMapper: { '^(\\..*)\\.js$': '$1' },
      testEnvironment: './spec/mutation/bailing-environment.js',
      setupFiles: ['./spec/mutation/no-shrinking.js'],
      sandboxInjectedGlobals: ['Math'],
    },
  },
  appendPlugins: ['./spec/mutation/ignore-wgsl.mjs'],
  ignorers: ['wgsl'],
  ignorePatterns: ['dist', 'docs'],
  // Stryker would rewrite this file with a TypeScript of its own, and npx installs none.
  tsconfigFile: 'none',
  // The tests build their cases as they load, so many mutants count as static. They are kept.
  warnings: { slow: false },
  // A timeout counts as a kill, so a busy machine must not cause one.
  timeoutMS: 20_000,
  reporters: ['clear-text', 'progress', 'html', 'json'],
  clearTextReporter: { logTests: false, reportTests: false },
};
