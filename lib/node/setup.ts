import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fail } from '../core/errors.js';
import { describeAdapter, findAdapter } from './adapter.js';
import { howToRestart, INSTALL_A_DRIVER } from './remedies.js';
import { cacheFolder, DEBIAN_CHROMIUM, SWIFTSHADER_FILES } from './swiftshader.js';

const PACKAGE = 'chromium-common';

/** Makes sure that `openDevice` will find an adapter for these options, and says which. */
export async function setup(
  say: (line: string) => void,
  options: GPURequestAdapterOptions,
): Promise<void> {
  const report = async (): Promise<string | undefined> => {
    const found = await findAdapter(options);
    return found ? `WebGPU adapter: ${describeAdapter(found.adapter)}` : howToRestart();
  };
  const before = await report();
  if (before) return say(before);
  const problem = `Found no ${options.forceFallbackAdapter ? 'software' : 'WebGPU'} adapter.`;
  if (!onDebian()) fail('no-adapter', `${problem} ${adviceElsewhere(options)}`);
  say(`${problem} Unpacking SwiftShader from Debian's ${PACKAGE} into ${cacheFolder()}`);
  unpackSwiftShader(cacheFolder());
  say(
    (await report()) ??
      fail('no-adapter', `WebGPU does not accept the SwiftShader in ${cacheFolder()}.`),
  );
}

function onDebian(): boolean {
  const release = '/etc/os-release';
  return existsSync(release) && /^ID="?debian"?$/m.test(readFileSync(release, 'utf8'));
}

function adviceElsewhere({ forceFallbackAdapter }: GPURequestAdapterOptions): string {
  if (process.platform !== 'linux') {
    return forceFallbackAdapter ? 'One can be set up only on Linux.' : INSTALL_A_DRIVER;
  }
  return forceFallbackAdapter
    ? 'Install google-chrome-stable, which brings SwiftShader.'
    : "Install your GPU's Vulkan driver or, for software, mesa-vulkan-drivers (vulkan-swrast on " +
        'Arch). Dawn refuses old Mesa releases; google-chrome-stable brings a driver that it takes.';
}

/**
 * Downloads Debian's package and moves SwiftShader's files from it into `folder`. This needs no
 * root, because apt is told to keep its lists in a temporary folder and nothing is installed.
 */
function unpackSwiftShader(folder: string): void {
  mkdirSync(dirname(folder), { recursive: true });
  const work = mkdtempSync(`${folder}-`);
  const run = (command: string, ...args: string[]): void => {
    execFileSync(command, args, { cwd: work, stdio: 'pipe' });
  };
  try {
    const [lists, kept] = [join(work, 'lists'), join(work, 'kept')];
    mkdirSync(join(lists, 'partial'), { recursive: true });
    mkdirSync(kept);
    const options = ['-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${work}`];
    run('apt-get', ...options, 'update');
    run('apt-get', ...options, 'download', PACKAGE);
    run(
      'dpkg',
      '-x',
      readdirSync(work).find((file) => file.endsWith('.deb'))!,
      'files',
    );
    for (const file of Object.values(SWIFTSHADER_FILES)) {
      renameSync(join(work, 'files', DEBIAN_CHROMIUM, file), join(kept, file));
    }
    // The files arrive in a single rename, so an interrupted run cannot leave an incomplete driver.
    rmSync(folder, { recursive: true, force: true });
    renameSync(kept, folder);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
