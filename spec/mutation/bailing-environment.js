const { TestEnvironment } = require('jest-environment-node');

/** Skips the rest of a file after its first failure, since one is enough to kill a mutant. */
module.exports = class extends TestEnvironment {
  #hasFailed = false;

  handleTestEvent({ name, test }) {
    if (name === 'test_fn_failure') this.#hasFailed = true;
    if (name === 'test_start' && this.#hasFailed) test.mode = 'skip';
  }
};
