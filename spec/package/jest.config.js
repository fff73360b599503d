// These trials install the package elsewhere, so they need a registry and Chromium. NODES lists more
// Node executables to try, separated as PATH is.
module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/spec/package'],
  testMatch: ['**/*.trial.ts'],
  transform: { '\\.ts$': ['ts-jest', { tsconfig: 'spec/tsconfig.json' }] },
  moduleNameMapper: { '^(\\..*)\\.js$': '$1' },
  testTimeout: 600_000,
  maxWorkers: 1,
};
