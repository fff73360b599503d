// Runs the files of fixtures/forms with the check and without it, and compares the two.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { node } from '../support/child.js';

type Outcome = [name: string, status: string, failure: string];

/** Where a runner is installed. `forms` is the path from `cwd` to the fixtures. */
export interface Place {
  cwd: string;
  forms: string;
  executable?: string;
}

function run({ cwd, executable }: Place, args: string[], env: object): string {
  const options = { cwd, env: { ...process.env, ...env }, timeout: 500_000 };
  const { stdout, stderr } = node(args, options, executable);
  if (!stdout) throw new Error(stderr);
  return stdout;
}

/** A failure's text without its stack. */
const wording = (failure: string) => stripVTControlCharacters(failure).replace(/\n\s+at .*/g, '');

/** Reads the JSON report that Jest and Vitest share. */
function outcomesIn(report: string): Outcome[] {
  const [{ assertionResults, message }] = JSON.parse(report).testResults;
  expect(message).not.toMatch(/failed to run|outside any test/);
  return assertionResults.map(({ title, status, failureMessages }) => [
    title,
    status,
    (failureMessages ?? []).map(wording).join('\n'),
  ]);
}

/** `setup` is the path of `gpu-ptr/jest`, if that is to be used beside `checks` calls of the hooks. */
export function underJest(place: Place, major: number, checks: number, setup?: string): Outcome[] {
  const config = JSON.stringify({
    rootDir: place.forms,
    testMatch: ['**/jest.cjs'],
    transform: {},
    setupFilesAfterEnv: setup ? [setup] : [],
  });
  const args = ['node_modules/jest/bin/jest.js', '--json', '--config', config];
  return outcomesIn(run(place, args, { CHECKS: checks, JEST_MAJOR: major }));
}

export function underVitest(place: Place, checks: number): Outcome[] {
  const args = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--reporter=json',
    '--outputFile=out.json',
  ];
  run(place, [...args, `${place.forms}/vitest`], { CHECKS: checks });
  const report = readFileSync(join(place.cwd, 'out.json'), 'utf8');
  expect(JSON.parse(report).testResults[0].message).toBe('');
  return outcomesIn(report);
}

export function underNodeTest(place: Place, checks: number): Outcome[] {
  const args = [`--test-reporter=./${place.forms}/node-reporter.mjs`, `${place.forms}/node.mjs`];
  const lines = run(place, args, { CHECKS: checks }).trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

export function underMocha(place: Place, checks: number, ...flags: string[]): Outcome[] {
  const args = ['node_modules/mocha/bin/mocha.js', '--reporter=json', '--timeout=60000', ...flags];
  const report = JSON.parse(run(place, [...args, `${place.forms}/mocha.cjs`], { CHECKS: checks }));
  // A test that is listed as both passed and failed shows twice.
  const lists = { passed: report.passes, failed: report.failures, skipped: report.pending };
  return Object.entries(lists).flatMap(([status, tests]) =>
    tests.map(({ title, err }) => [title, status, err.message ?? '']),
  );
}

/** The check has to fail the tests whose names match `leaking`, each for its own leak, and no more. */
export function expectOnlyLeaksToFail(without: Outcome[], checked: Outcome[], leaking = /^leaks/) {
  const sorted = (outcomes: Outcome[]) => [...outcomes].sort(([a], [b]) => a.localeCompare(b));
  const leaks = without.filter(([name]) => leaking.test(name));
  expect(leaks.length).toBeGreaterThan(8);
  expect(leaks.filter(([, status]) => status !== 'passed')).toEqual([]);
  const wanted = sorted(without).map((outcome) => {
    const [name] = outcome;
    // node:test fails the parent of any subtest that fails.
    if (name === 'is the parent of a leak') return [name, 'failed', '1 subtest failed'];
    const report = new RegExp(`^(\\w+: )?1 leak, 4 bytes[^"]*"${name}"`);
    return leaking.test(name) ? [name, 'failed', expect.stringMatching(report)] : outcome;
  });
  expect(sorted(checked)).toEqual(wanted);
}
