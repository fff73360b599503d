import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { root } from '../support/child.js';

const { NODES: listed, TRIALS_FOLDER } = process.env;

export const NODES = listed?.split(delimiter) ?? [process.execPath];
export const OLDEST_AND_NEWEST_NODE = [...new Set([NODES[0], NODES.at(-1)])];

/** What `npm pack` made. */
export const TARBALL = join(TRIALS_FOLDER, 'gpu-ptr.tgz');

/** The README's first whole program. It prints `FIRST_OUTPUT`. */
export const FIRST_EXAMPLE = /```ts\n(import .*?)```/s.exec(
  readFileSync(join(root, 'README.md'), 'utf8'),
)[1];
export const FIRST_OUTPUT = 'Float32Array(4) [ 1, 2, 9, 9 ]\n';

/** A new user's project, outside the checkout. It lasts for the enclosing `describe`. */
export class Project {
  readonly folder = mkdtempSync(join(TRIALS_FOLDER, 'project-'));

  /**
   * Installs these packages in a copy of a project that has gpu-ptr. Given a `source`, it starts from
   * nothing, and installs gpu-ptr from there along with them.
   */
  constructor(packages: string[] = [], source?: string) {
    beforeAll(() => {
      if (source) this.write('package.json', '{ "private": true }');
      else this.#copyInstalled();
      const wanted = source ? [source, ...packages] : packages;
      if (wanted.length > 0) this.run('npm', 'install', '--no-audit', '--no-fund', ...wanted);
    });
    afterAll(() => rmSync(this.folder, { recursive: true }));
  }

  #copyInstalled() {
    const installed = join(TRIALS_FOLDER, 'installed');
    for (const file of ['package.json', 'package-lock.json']) {
      cpSync(join(installed, file), this.path(file));
    }
    // Dawn's binaries are over 100 MB, so the files are linked.
    this.run('cp', '-al', join(installed, 'node_modules'), '.');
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

  /** The command of a package that is installed here. Starting it by `npx` takes half a second more. */
  bin(name: string) {
    return this.path(`node_modules/.bin/${name}`);
  }

  /** Builds a page here with the checkout's Vite. */
  build(...args: string[]) {
    this.run(`${root}/node_modules/.bin/vite`, 'build', ...args);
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
