// These trials need Deno, Bun, Firefox and Chromium on PATH. .ci/runtimes installs them.
module.exports = {
  ...require('../package/jest.config.js'),
  roots: ['<rootDir>/spec/runtimes'],
  maxWorkers: 1,
};
