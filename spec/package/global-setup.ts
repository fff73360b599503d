// Packs the package and installs it, once for all the trials. Each project starts as a copy of that.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export default function globalSetup() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'gpu-ptr-')));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.env.TRIALS_FOLDER = folder;
  const npm = (cwd: string, ...args: string[]) =>
    execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: 'pipe' });

  const packed = npm(folder, 'pack', '--silent', '--ignore-scripts', join(__dirname, '../..'));
  renameSync(join(folder, packed.trim()), join(folder, 'gpu-ptr.tgz'));
  const installed = join(folder, 'installed');
  mkdirSync(installed);
  writeFileSync(join(installed, 'package.json'), '{ "private": true }');
  npm(installed, 'install', '--no-audit', '--no-fund', '../gpu-ptr.tgz');
  // The copies share their files by hard links, and npm rewrites this one.
  rmSync(join(installed, 'node_modules/.package-lock.json'));
}
