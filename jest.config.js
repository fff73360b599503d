module.exports = {
  roots: ['<rootDir>/spec', '<rootDir>/lib'],
  testMatch: ['**/*.spec.ts'],
  transform: { '\\.ts$': ['ts-jest', { tsconfig: 'spec/tsconfig.json' }] },
  moduleNameMapper: {
    '^gpu-ptr$': '<rootDir>/lib/index.ts',
    '^gpu-ptr/(node|testing|playwright)$': '<rootDir>/lib/$1/index.ts',
    '^(\\..*)\\.js$': '$1',
  },
  setupFilesAfterEnv: ['<rootDir>/lib/testing/jest.ts'],
  // Looking a global up in Jest's sandbox is slow, and the oracles do it per byte.
  sandboxInjectedGlobals: ['Math'],
  testTimeout: 120_000,
};
