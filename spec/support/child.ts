import { spawnSync, type SpawnSyncOptions } from 'node:child_process';
import { join } from 'node:path';

export const root = join(__dirname, '../..');

/** Runs Node to its end from the project's root. Children import the built package, in dist/. */
export function node(
  args: string[],
  options: SpawnSyncOptions = {},
  executable = process.execPath,
) {
  const result = spawnSync(executable, args, { cwd: root, timeout: 100_000, ...options });
  const [stdout, stderr] = [String(result.stdout), String(result.stderr)];
  return { status: result.status, stdout, stderr, output: stdout + stderr };
}

/** Runs a TypeScript program, and gives what it printed. It has to succeed and exit by itself. */
export function script(path: string, ...args: string[]): string {
  const { status, stdout, output } = node(['--import', 'tsx', path, ...args]);
  if (status !== 0) throw new Error(`${path} ended with ${status}:\n${output}`);
  return stdout;
}
