import { spawnSync } from 'node:child_process';
import { readFileSync, renameSync } from 'node:fs';
import { Project } from '../package/project.js';
import { afterFollowing, NO_DRIVER } from '../support/remedy.js';
import { expectConformance, expectLeakReport } from './expectations.js';

const project = new Project(['fast-check@4']);
beforeAll(() =>
  ['conformance', 'support', 'runtimes/fixtures'].forEach((each) => project.bring(each)),
);

const bare = {
  ...process.env,
  ...NO_DRIVER,
  // Deno would otherwise take OpenGL where Mesa is installed.
  DENO_WEBGPU_BACKEND: 'vulkan',
  // Neither runtime is to look for updates or send a crash report.
  DENO_NO_UPDATE_CHECK: '1',
  DO_NOT_TRACK: '1',
  NO_COLOR: '1',
};

function run([command, ...args]: string[], env: NodeJS.ProcessEnv) {
  const options = { cwd: project.folder, env, encoding: 'utf8', timeout: 500_000 } as const;
  const { error, status, stdout, stderr } = spawnSync(command, args, options);
  if (status !== 0)
    throw new Error(`${command} ended with ${error ?? status}:\n${stdout}${stderr}`);
  return { stdout, stderr };
}

const OPEN = 'runtimes/fixtures/open.mjs';
const OPENED = 'true mine 1,2,3 true\n';

describe.each([
  // The sources import `./name.js` for `name.ts`, which Deno allows only with this flag.
  ['Deno', ['deno', 'run', '--allow-all', '--sloppy-imports']],
  ['Bun', ['bun']],
])('on %s with no GPU', (name, runtime) => {
  let advice: string, env: NodeJS.ProcessEnv;
  beforeAll(() => {
    advice = run([...runtime, OPEN], bare).stdout;
    env = afterFollowing(advice, bare);
  });
  const check = (which: string) => {
    const { stdout } = run([...runtime, 'runtimes/fixtures/program.ts', which], env);
    // Dawn prints uncaptured errors there too, and the conformance checks raise one on purpose.
    return JSON.parse(stdout.split('\n').find((line) => line.startsWith('{')));
  };

  test('the error gives a command after which a device opens, and the program exits by itself', () => {
    expect(advice).toContain(`no-adapter Found no WebGPU adapter. ${name} `);
    expect(run([...runtime, OPEN], env)).toEqual({
      stdout: OPENED,
      stderr: expect.stringMatching(
        /^gpu-ptr: found no GPU, so using swiftshader.*software\)\.\n$/i,
      ),
    });
  });

  test('setup gives the same command, and then names the adapter', () => {
    const setup = [...runtime, 'node_modules/gpu-ptr/dist/cjs/cli/main.js', 'setup'];
    expect(afterFollowing(run(setup, bare).stdout, bare)).toEqual(env);
    expect(run(setup, env).stdout).toMatch(/^WebGPU adapter: swiftshader/i);
  });

  test('the conformance checks pass', () => expectConformance(check('conformance')));

  test("a leak check names each leak's line", () => {
    const source = readFileSync(project.path('runtimes/fixtures/leak.ts'), 'utf8');
    expectLeakReport(check('leaks'), 'leak.ts', source);
  });
});

test('Deno uses its own WebGPU, so it needs no permission and no Dawn', () => {
  const env = afterFollowing(run(['deno', 'run', '--allow-all', OPEN], bare).stdout, bare);
  const [installed, hidden] = [project.path('node_modules/webgpu'), project.path('hidden')];
  renameSync(installed, hidden);
  try {
    expect(run(['deno', 'run', OPEN], env).stdout).toBe(OPENED);
    expect(run(['deno', 'run', OPEN], bare).stdout).toMatch(/^no-adapter .*--allow-env/);
  } finally {
    renameSync(hidden, installed);
  }
});
