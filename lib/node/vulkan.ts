import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { hostProcess } from './host-process.js';
import { findSwiftShader, SWIFTSHADER_FILES } from './swiftshader.js';

/** RTLD_LAZY | RTLD_NODELETE */
const STAY_LOADED = 0x1001;

/** Environments under which Dawn may find an adapter, best first. None if it could find nothing. */
export function driverEnvironments(): Record<string, string>[] {
  if (hostProcess.platform !== 'linux') return [{}];
  const { env } = hostProcess;
  const { loader, manifest } = SWIFTSHADER_FILES;
  const folder = findSwiftShader();
  if (!loadLibrary(loader) && !(folder && loadLibrary(join(folder, loader)))) return [];
  // Mesa complains on stderr when this is unset.
  const quiet = { XDG_RUNTIME_DIR: env.XDG_RUNTIME_DIR ?? tmpdir() };
  if (!folder) return [quiet];
  const software = join(folder, manifest);
  const added = [env.VK_ADD_DRIVER_FILES ?? [], software].flat().join(delimiter);
  return [
    // Beside the system's drivers, Dawn takes hardware first and has no lack of drivers to warn of.
    { ...quiet, VK_ADD_DRIVER_FILES: added },
    // An old loader ignores that variable, and so does one that was told which drivers to use.
    { ...quiet, VK_DRIVER_FILES: software, VK_ICD_FILENAMES: software },
  ];
}

/** Loads a shared library, so that Dawn finds it by name. Node throws even when it has loaded. */
function loadLibrary(path: string): boolean {
  try {
    hostProcess.dlopen({ exports: {} }, path, STAY_LOADED);
    return true;
  } catch (error) {
    return (error as Error).message.includes('did not self-register');
  }
}
