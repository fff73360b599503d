// These trials install the package elsewhere, so they need a registry and Chromium. NODES lists more
// Node executables to try, oldest first, separated as PATH is.
module.exports = {
  rootDir: '../..',
  roots: ['<rootDir>/spec/package'],
  testMatch: ['**/*.trial.ts'],
  transform: { '\\.ts$': ['ts-jest', { tsconfig: 'spec/tsconfig.json' }] },
  moduleNameMapper: { '^(\\..*)\\.js$': '$1' },
  testTimeout: 600_000,
  globalSetup: '<rootDir>/spec/package/global-setup.ts',
  // A trial often waits for the registry or a browser, so three keep two cores busy.
  maxWorkers: 3,
};
