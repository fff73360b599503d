import { spawnSync, type SpawnSyncOptions } from 'node:child_process';

/** Variables that hide the machine's Vulkan drivers, as if it had no GPU. */
export const NO_DRIVER = { VK_DRIVER_FILES: '/none', VK_ICD_FILENAMES: '/none' };

/** The variables of a shell that has run the command which `message` gives, exactly as it is written. */
export function afterFollowing(message: string, env: SpawnSyncOptions['env']): NodeJS.ProcessEnv {
  const command = /^ {2}(export .*)$/m.exec(message)?.[1];
  if (!command) throw new Error(`No command to run in: ${message}`);
  const printEnvironment = `${command}; exec "$0" -p 'JSON.stringify(process.env)'`;
  const { stdout } = spawnSync('/bin/sh', ['-c', printEnvironment, process.execPath], { env });
  return JSON.parse(String(stdout));
}
