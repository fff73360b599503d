import { spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { root } from '../support/child.js';
import { launchOptions } from './chromium.js';
import { markedLine } from './marked-line.js';
import { Project } from './project.js';

const FIXTURES = 'package/fixtures/command';
const LABEL = '<img src=x>\x1b[2J\x9b';
const project = new Project();

beforeAll(() => {
  project.bring(FIXTURES);
  symlinkSync(`${root}/node_modules/playwright-core`, project.path('node_modules/playwright-core'));
});

const addressOf = (bugs: string) =>
  `${pathToFileURL(project.path(`${FIXTURES}/index.html`))}?${bugs}`;
const read = (file: string) => readFileSync(project.path(file), 'utf8');
const lineOf = (mark: string) => markedLine('command/main.js', mark);

function run(args: string[], env = {}) {
  const options = {
    cwd: project.folder,
    encoding: 'utf8',
    env: { ...process.env, ...env },
  } as const;
  return spawnSync(project.bin('gpu-ptr'), ['check', ...args], options);
}

const check = (bugs: string, ...args: string[]) =>
  run([addressOf(bugs), '--browser', launchOptions().executablePath, '--seconds', '0.3', ...args]);

const verdicts = (misuse: string, growth: string, churn: string) =>
  expect.stringContaining(`misuse: ${misuse}\ngrowth: ${growth}\nchurn:  ${churn}\n`);

test('a clean canvas app exits with 0, even with --strict, and progress goes to stderr', () => {
  expect(check('', '--strict')).toMatchObject({
    status: 0,
    stdout: verdicts('none', 'none', 'none'),
    stderr: expect.stringMatching(
      /^Starting Chromium.*Opening file:\S+ on \w.*misuse.*growth.*churn/s,
    ),
  });
});

test('misuse in the first frame, growth and churn are each found with their line, and labels stay text', () => {
  const { status, stdout } = check(
    'overwritten&leak&churn',
    '--html',
    'out.html',
    '--json',
    'out.json',
  );
  expect({ status, stdout }).toEqual({ status: 1, stdout: verdicts('FOUND', 'FOUND', 'FOUND') });
  expect(stdout).toContain('overwritten, 1 time: the texture "<img src=x>\\u001b[2J\\u009b"');
  for (const mark of ['overwritten', 'leak', 'churn']) expect(stdout).toContain(lineOf(mark));
  expect(stdout).toContain('--ignore');
  expect(stdout).not.toMatch(/ignoreLeak|`ignore`/);

  const at = (mark: string) => expect.stringContaining(lineOf(mark));
  expect(JSON.parse(read('out.json'))).toMatchObject({
    ...{ url: addressOf('overwritten&leak&churn'), status: 1, problem: null },
    misuse: [
      { kind: 'overwritten', label: LABEL, count: 1, stacks: { overwritten: at('overwritten') } },
    ],
    growth: expect.arrayContaining([expect.objectContaining({ label: 'lost', stack: at('leak') })]),
    churn: [{ resource: 'view', stacks: { made: at('churn') } }, { resource: 'texture' }],
  });
  expect(stdout + read('out.json')).not.toMatch(/[^\P{Cc}\n]/u);

  const html = read('out.html');
  expect(html).toMatch(
    /id="misuse".*&#60;img src=x.*id="churn".*id="unused".*the buffer spare was never used/s,
  );
  expect(html).not.toContain('<img');
});

test('with a step, churn alone fails only with --strict, and --ignore excuses a leak', () => {
  const args = ['--step', `${FIXTURES}/click.mjs`, '--ignore', 'lost'];
  expect(check('on-click&churn&leak', ...args)).toMatchObject({
    status: 0,
    stdout: verdicts('none', 'none', 'FOUND'),
  });
  expect(check('on-click&churn', ...args, '--strict').status).toBe(1);
});

test("a kept view of the canvas is misuse, on WebGPU's word, with its lines", () => {
  const { status, stdout } = check('kept-view');
  expect(status).toBe(1);
  expect(stdout).toMatch(
    new RegExp(
      `the canvas texture .*used at \\S*${lineOf('binds')}.*made at \\S*${lineOf('canvas')}.*"Destroyed texture`,
      's',
    ),
  );
});

test('misuse is found in the last phase too, and a step that throws is given its line', () => {
  const { status, stdout } = check('late', '--step', `${FIXTURES}/late.mjs`, '--seconds', '0.001');
  expect({ status, stdout }).toEqual({
    status: 1,
    stdout: verdicts('FOUND', 'none', 'not checked'),
  });
  expect(stdout).toMatch(new RegExp(`freed at \\S*${lineOf('late')}`));
  expect(stdout).toMatch(
    new RegExp(`failed at \\S*${markedLine('command/late.mjs', 'throws')}.*Enough`),
  );
});

test('a browser that does not start gets one line', () => {
  expect(run([addressOf(''), '--browser', process.execPath])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^Starting Chromium...\n.*did not start as a Chromium does.*\n$/),
  });
});

test('a page that throws before its first submit exits with 2', () => {
  const { status, stdout } = check('throws', '--json', 'out.json');
  expect({ status, stdout }).toEqual({
    status: 2,
    stdout: verdicts('not checked', 'not checked', 'not checked'),
  });
  expect(stdout).toMatch(/The page threw "<img src=x>\\u001b.*submitted no work/s);
  expect(JSON.parse(read('out.json'))).toMatchObject({
    status: 2,
    misuse: null,
    pageErrors: [expect.stringContaining('<img src=x>\x1b')],
  });
});

test('so does one whose frames stop at an error', () => {
  expect(check('dies')).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/The loop has died.*has stopped submitting work/s),
  });
});

test('with no browser it exits with 2, and says how to get one', () => {
  expect(run([addressOf('')], { PLAYWRIGHT_BROWSERS_PATH: project.path('none') })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('npx playwright install chromium'),
  });
});
