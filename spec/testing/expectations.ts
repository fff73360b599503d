// What each runner has to make of the fixtures.

const SERIAL = {
  'passes before': null,
  'passes after': null,
  'leaks a raw buffer': /1 leak, 4 bytes.*"raw".*destroy\(\)/s,
  'fails by itself': /^(?!.*unmentioned).*its own failure/s,
};

export const UNDER_HOOKS = {
  ...SERIAL,
  'leaks an owner': /1 leak, 4 bytes.*"forgotten".*hooks\.mjs:7/s,
};

export const UNDER_JEST = {
  ...SERIAL,
  'leaks an owner': /1 leak, 32 bytes.*"forgotten"\s+made at \S*leaky\.test\.cjs:26:/s,
  'leaks concurrently': /1 leak, 4 bytes.*"concurrent"/s,
  'passes concurrently': null,
};

/** Holds each test's failure, or its lack of one, to the pattern under its name. */
export function expectOutcomes(failures: Record<string, string>, patterns: object) {
  const wanted = Object.entries(patterns).map(([name, is]) => [
    name,
    is ? expect.stringMatching(is) : '',
  ]);
  expect(failures).toEqual(Object.fromEntries(wanted));
}

/** Reads the JSON report that Jest and Vitest share. */
export function failuresIn(report: string) {
  const [{ assertionResults, message }] = JSON.parse(report).testResults;
  const entries = assertionResults.map(({ title, status, failureMessages }) => [
    title,
    // A test that was skipped has no failure message either, but must not count as a pass.
    failureMessages.join() || (status === 'passed' ? '' : status),
  ]);
  return { failures: Object.fromEntries(entries), message };
}

export function expectJestReport(report: string) {
  const { failures, message } = failuresIn(report);
  expectOutcomes(failures, UNDER_JEST);
  expect(message).toMatch(
    /1 leak, 4 bytes of GPU memory\. Made outside any test.*"from beforeAll"/s,
  );
}

/** Reads node:test's TAP report. */
export function failuresInTap(report: string) {
  const tests = [...report.matchAll(/^(not )?ok \d+ - (.*)\n((?: .*\n|\n)*)/gm)];
  const entries = tests.map(([, failed, name, details]) => [name, failed ? details : '']);
  return Object.fromEntries(entries);
}

export function expectTapReport(report: string) {
  expectOutcomes(failuresInTap(report), UNDER_HOOKS);
}
