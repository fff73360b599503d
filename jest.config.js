const { availableParallelism } = require('node:os');

module.exports = {
  roots: ['<rootDir>/spec', '<rootDir>/lib'],
  testMatch: ['**/*.spec.ts'],
  transform: { '\\.ts$': ['ts-jest', { tsconfig: 'spec/tsconfig.json' }] },
  moduleNameMapper: {
    '^gpu-ptr$': '<rootDir>/lib/index.ts',
    '^gpu-ptr/(node|testing|playwright)$': '<rootDir>/lib/$1/index.ts',
    '^(\\..*)\\.js$': '$1',
  },
  setupFiles: ['<rootDir>/spec/jest/pause-polling.cjs'],
  setupFilesAfterEnv: ['<rootDir>/lib/testing/jest.ts'],
  // Looking a global up in Jest's sandbox is slow, and the oracles do it per byte.
  sandboxInjectedGlobals: ['Math'],
  // Jest would leave one core to its main process, which only waits.
  maxWorkers: Math.min(availableParallelism(), 8),
  // Some tests force collections, which take seconds on a heap that earlier files have filled.
  workerIdleMemoryLimit: '200MB',
  testTimeout: 120_000,
};
