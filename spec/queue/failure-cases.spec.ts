// spec/package/failures.trial.ts runs the same cases in Chromium.
import { openDevice } from 'gpu-ptr/node';
import { FAILURE_CASES, runFailureCase } from '../support/failure-cases.js';

test.each(Object.entries(FAILURE_CASES))('%s', async (name, { result, heard }) => {
  expect(await runFailureCase(name, openDevice)).toEqual({ result, heard });
});
