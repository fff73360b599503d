/**
 * Fails each test that leaks GPU memory. List it in Jest's `setupFilesAfterEnv`.
 */

import { fail } from '../core/errors.js';
import { Check } from './tracker/check.js';
import { notIgnored } from './tracker/ledger.js';
import { leakError } from './report/leak-error.js';
import { responsibleAttempt, stopFollowing } from './runners/attempt.js';
import {
  circusState,
  fileOptions,
  fileSettings,
  followConcurrent,
  followJest,
  runLast,
  testsIn,
} from './runners/circus.js';
import { stopWatching } from './runners/sanitized-test.js';

type Hooks = Record<'beforeAll' | 'beforeEach' | 'afterAll', (hook: () => void) => void>;

const { rootDescribeBlock: root } =
  circusState() ??
  fail('usage', "List 'gpu-ptr/jest' in Jest's setupFilesAfterEnv, with its default runner.");
// Jest always provides this module, also with `injectGlobals: false`, and never from node_modules.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const { beforeAll, beforeEach, afterAll } = require('@jest/globals') as Hooks;

const fileCheck = new Check({ sees: () => !responsibleAttempt() });

function endFile(): void {
  stopFollowing();
  stopWatching();
  fileCheck.end();
  const leaks = fileOptions.reduce(notIgnored, fileCheck.ledger.unfreed());
  if (leaks.length > 0) throw leakError(leaks, 'Made outside any test, and not freed by afterAll.');
}

// By now the file's own tests and hooks have been declared.
beforeAll(() => {
  runLast(root, endFile);
  for (const test of testsIn(root)) {
    if (!test.concurrent) continue;
    followConcurrent(test, (attempt) => {
      for (const options of [{}, ...fileOptions]) attempt.check(options);
      if (fileSettings.sanitize) attempt.sanitize();
    });
  }
});
beforeEach(function (this: unknown) {
  followJest(this)?.check({});
});
afterAll(endFile);
