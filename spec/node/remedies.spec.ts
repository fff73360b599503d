// Each test puts a child process in some user's position, and where it can, follows the advice.
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findSwiftShader, SWIFTSHADER_FILES } from '../../lib/node/swiftshader.js';
import { node, root } from '../support/child.js';
import { afterFollowing, NO_DRIVER } from '../support/remedy.js';

const scratch = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const open = (options = {}, entry = 'gpu-ptr/node') => `
  require('${entry}').openDevice(${JSON.stringify(options)}).then(
    () => console.log('opened'),
    (error) => console.log(error.code, error.message));`;

const setup = (...flags: string[]) => `
  process.argv = ['node', 'gpu-ptr', 'setup', ...${JSON.stringify(flags)}];
  require('./dist/cjs/cli/main.js');`;

/** Makes the library see only the files under `folder`. */
const seeingOnly = (folder: string) => `{
  const fs = require('fs'), { existsSync } = fs;
  fs.existsSync = (path) => path.startsWith(${JSON.stringify(folder)}) && existsSync(path);
}`;

function copySwiftShader(folder: string) {
  const source = findSwiftShader();
  if (!source) throw new Error('This test needs SwiftShader. Run `npm run setup -- --software`.');
  for (const file of Object.values(SWIFTSHADER_FILES)) {
    cpSync(join(source, file), join(folder, file), { dereference: true });
  }
}

describe('in a worker thread', () => {
  const WORKER = 'spec/node/fixtures/worker.mjs';
  // The folder's name needs quoting in a shell.
  const cache = join(scratch, "Someone's $HOME");
  const bare = { ...NO_DRIVER, XDG_CACHE_HOME: cache };
  let advice: string, env: NodeJS.ProcessEnv;
  beforeAll(() => {
    copySwiftShader(join(cache, 'gpu-ptr/swiftshader'));
    advice = node([WORKER, 'return'], { env: bare }).stdout;
    env = afterFollowing(advice, bare);
  });

  test('the error gives a command after which a device opens', () => {
    expect(advice).toMatch(/^Found no WebGPU adapter\. A worker thread /);
    expect(advice).not.toContain('gpu-ptr setup');
    expect(env.VK_DRIVER_FILES).toBe(join(cache, 'gpu-ptr/swiftshader/vk_swiftshader_icd.json'));
    expect(node([WORKER, 'return'], { env })).toMatchObject({
      status: 0,
      stdout: 'The main thread lives.\n',
    });
  });

  test.each(['throw', 'exit', 'terminate'])(
    'the process survives a %s that comes after synchronize',
    (death) => {
      expect(node([WORKER, death, 'synchronize'], { env })).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('The main thread lives.'),
      });
    },
  );

  // When this fails, Dawn has been fixed, and docs/setup.md can drop its warning.
  test('Dawn aborts the process without synchronize', () => {
    const { status, stdout } = node([WORKER, 'throw'], { env });
    // A process that a signal ended has no status.
    expect(status).toBeNull();
    expect(stdout).not.toContain('The main thread lives.');
  });
});

describe('with forceFallbackAdapter, where the only adapter is not a fallback', () => {
  const refusingFallback = `{
    const { prototype } = require('webgpu').globals.GPU, { requestAdapter } = prototype;
    prototype.requestAdapter = async function (options) {
      return options.forceFallbackAdapter ? null : requestAdapter.call(this, options);
    };
  }`;

  test('the error names that adapter, and the setup that gets a software one', () => {
    const { stdout } = node(['-e', refusingFallback + open({ forceFallbackAdapter: true })]);
    expect(stdout).toMatch(/^no-adapter .*Leave that option out to use \w.*setup --software`/);
  });

  test('setup --software is not content with that adapter', () => {
    const onFedora = `{
      const fs = require('fs'), { readFileSync } = fs;
      fs.readFileSync = (path, ...rest) => path === '/etc/os-release' ? 'ID=fedora' : readFileSync(path, ...rest);
    }`;
    expect(node(['-e', refusingFallback + onFedora + setup()]).status).toBe(0);
    expect(node(['-e', refusingFallback + onFedora + setup('--software')])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/no software adapter.*google-chrome-stable/),
    });
  });
});

test('outside Linux the error does not send the user to setup, which can do nothing there', () => {
  const onMac = `require('webgpu'); Object.defineProperty(process, 'platform', { value: 'darwin' });`;
  const { stdout } = node(['-e', onMac + open()], { env: NO_DRIVER });
  expect(stdout).toMatch(/^no-adapter .*Metal/);
  expect(stdout).not.toContain('setup');
});

test('setup finds SwiftShader where Google Chrome keeps it', () => {
  const chrome = join(scratch, 'chrome');
  const withChrome = `${seeingOnly(chrome)} {
    const path = require('path'), { join } = path;
    path.join = (...parts) => join(...parts).replace(/^\\/opt\\/google\\/chrome\\//, ${JSON.stringify(`${chrome}/`)});
  }`;
  expect(node(['-e', withChrome + setup()], { env: NO_DRIVER }).status).toBe(1);
  copySwiftShader(chrome);
  expect(node(['-e', withChrome + setup()], { env: NO_DRIVER })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^WebGPU adapter: swiftshader.*software\)\n$/),
  });
});

describe('when Dawn does not load', () => {
  const cwd = join(scratch, 'project');
  const webgpu = join(cwd, 'node_modules/webgpu');
  const message = (...flags: string[]) =>
    node([...flags, '-e', open({}, './cjs/node/index.js')], { cwd, env: {} }).stdout;
  const installWithoutBinary = () => {
    for (const file of ['package.json', 'index.js']) {
      cpSync(join(root, 'node_modules/webgpu', file), join(webgpu, file));
    }
  };
  beforeAll(() => cpSync(join(root, 'dist/cjs'), join(cwd, 'cjs'), { recursive: true }));
  afterEach(() => rmSync(webgpu, { recursive: true, force: true }));

  test('a missing package is to be installed', () => {
    expect(message()).toMatch(/^no-adapter .*not installed.*npm install webgpu/);
  });

  test('a platform with no binary is named', () => {
    installWithoutBinary();
    expect(message()).toContain(`no binary for ${process.platform} on ${process.arch}.`);
  });

  test("a binary that the system refuses gives the system's reason, and what it needs", () => {
    installWithoutBinary();
    const folder = join(webgpu, 'dist', `${process.platform}-${process.arch}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'dawn.node'), 'not a library');
    const text = message();
    expect(text).toMatch(/^no-adapter .*dawn\.node: file too short\n.*glibc 2\.34.*3\.4\.30/);
    expect(text).not.toContain('npm install');
  });

  test('a Node that cannot require an ES module is to be replaced', () => {
    installWithoutBinary();
    expect(message('--no-experimental-require-module')).toContain('Use Node 20.19, 22.12 or later');
  });
});
