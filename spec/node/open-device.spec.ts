import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openDevice } from 'gpu-ptr/node';
import { node } from '../support/child.js';
import { device } from '../support/device.js';

const CLI = 'dist/cjs/cli/main.js';

test("openDevice takes the adapter's and the device's options, and disposing destroys", async () => {
  const requiredLimits = { maxBufferSize: 2 ** 29 };
  const opened = await openDevice({
    powerPreference: 'high-performance',
    label: 'mine',
    requiredLimits,
  });
  expect(opened).toBeInstanceOf(GPUDevice);
  expect([opened.label, opened.limits.maxBufferSize]).toEqual(['mine', 2 ** 29]);
  opened.dispose();
  opened[Symbol.dispose]();
  expect((await opened.lost).reason).toBe('destroyed');
});

test('a program exits by itself, with no driver noise and no change to its environment', () => {
  const program = `
    const before = JSON.stringify(process.env);
    const { openDevice } = require('gpu-ptr/node');
    openDevice().then(() => openDevice()).then(() => console.log(JSON.stringify(process.env) === before));`;
  const { status, stdout, stderr } = node(['-e', program]);
  expect([status, stdout]).toEqual([0, 'true\n']);
  expect(stderr).toMatch(
    device.adapterInfo.isFallbackAdapter ? /^gpu-ptr: .*software\)\.\n$/ : /^$/,
  );
});

test('setup names an adapter that exists, and explains itself otherwise', () => {
  expect(node([CLI, 'setup'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^WebGPU adapter: .+\n$/),
  });
  expect(node([CLI, '--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Usage'),
  });
  expect(node([CLI, 'set-up'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Usage'),
  });
});

describe('with no driver and no SwiftShader to be found', () => {
  const cache = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  const env = {
    XDG_CACHE_HOME: cache,
    VK_DRIVER_FILES: '/none',
    VK_ICD_FILENAMES: '/none',
    PATH: '',
  };
  const bare = (release, program) => {
    const machine = `
      const fs = require('fs'), { readFileSync } = fs;
      fs.existsSync = (path) => path === '/etc/os-release';
      fs.readFileSync = (path, ...rest) => path === '/etc/os-release' ? '${release}' : readFileSync(path, ...rest);
      process.argv[2] = 'setup';`;
    return node(['-e', machine + program], { env });
  };
  afterAll(() => rmSync(cache, { recursive: true }));

  test('openDevice rejects with the command that fixes it', () => {
    const open =
      "require('gpu-ptr/node').openDevice().catch((e) => console.log(e.code, e.message))";
    expect(bare('', open).stdout).toMatch(/^no-adapter .*npx gpu-ptr setup/);
  });

  test('setup names the package to install outside Debian', () => {
    const result = bare('ID=fedora', `require('./${CLI}')`);
    expect(result).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('mesa-vulkan-drivers'),
    });
  });

  test('setup leaves nothing behind when the download fails', () => {
    const result = bare('ID=debian', `require('./${CLI}')`);
    expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('apt-get') });
    expect(readdirSync(join(cache, 'gpu-ptr'))).toEqual([]);
  });
});

test('a real lack of memory rejects with the size, and the next allocation works', () => {
  expect(node(['spec/node/fixtures/out-of-memory.mjs']).stdout).toBe(
    'out-of-memory true\nout-of-memory true\ntrue 1,2,3\n',
  );
});
