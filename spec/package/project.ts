import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { root } from '../support/child.js';

export const NODES = [process.execPath, ...(process.env.NODES?.split(delimiter) ?? [])];

/** The README's first whole program. It prints `FIRST_OUTPUT`. */
export const FIRST_EXAMPLE = /```ts\n(import .*?)```/s.exec(
  readFileSync(join(root, 'README.md'), 'utf8'),
)[1];
export const FIRST_OUTPUT = 'Float32Array(4) [ 1, 2, 9, 9 ]\n';

/** A new user's project, outside the checkout. It lasts for the enclosing `describe`. */
export class Project {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'gpu-ptr-')));

  /** Installs gpu-ptr, from `npm pack` unless `source` says otherwise, beside these packages. */
  constructor(packages: string[], source?: string) {
    beforeAll(() => {
      this.write('package.json', '{ "private": true }');
      const tarball = () =>
        `./${this.run('npm', 'pack', '--silent', '--ignore-scripts', root).trim()}`;
      this.run('npm', 'install', '--no-audit', '--no-fund', source ?? tarball(), ...packages);
    });
    afterAll(() => rmSync(this.folder, { recursive: true }));
  }

  path(file: string) {
    return join(this.folder, file);
  }

  write(file: string, text: string) {
    mkdirSync(dirname(this.path(file)), { recursive: true });
    writeFileSync(this.path(file), text);
  }

  /** Copies a file or folder of spec/ to the same place here. */
  bring(path: string) {
    cpSync(join(root, 'spec', path), this.path(path), { recursive: true });
  }

  /** Gives what a command printed. It has to succeed. */
  run(command: string, ...args: string[]): string {
    try {
      return execFileSync(command, args, { cwd: this.folder, encoding: 'utf8', stdio: 'pipe' });
    } catch (error) {
      throw Object.assign(new Error(error.message + error.stdout), { stdout: error.stdout });
    }
  }

  /** Gives what a command printed. It has to fail. */
  runFailing(command: string, ...args: string[]): string {
    try {
      this.run(command, ...args);
    } catch (error) {
      return error.stdout;
    }
    throw new Error(`${command} succeeded`);
  }
}
