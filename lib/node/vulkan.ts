// On Linux, Dawn reaches a GPU through the Vulkan loader, a shared library that finds the installed
// drivers. This file makes sure that there is a loader, and chooses the environment variables that
// tell it about SwiftShader, the software driver for machines with no GPU.

import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { hostProcess } from './host-process.js';
import { runtimeName } from './runtime.js';
import { findSwiftShader, SWIFTSHADER_FILES } from './swiftshader.js';

/**
 * The `dlopen` flags RTLD_LAZY | RTLD_NODELETE. Node closes a library that is not a Node addon, and
 * the second flag keeps it in memory all the same.
 */
const STAY_LOADED = 0x1001;

/** Environments under which Dawn may find an adapter, best first. None if it could find nothing. */
export function driverEnvironments(): Record<string, string>[] {
  if (hostProcess.platform !== 'linux' || runtimeName !== 'Node') return [{}];
  const { env } = hostProcess;
  const { loader, manifest } = SWIFTSHADER_FILES;
  const folder = findSwiftShader();
  if (!loadLibrary(loader) && !(folder && loadLibrary(join(folder, loader)))) return [];
  // Mesa's drivers print an error to stderr when XDG_RUNTIME_DIR is unset, so it gets a default.
  const quiet = { XDG_RUNTIME_DIR: env.XDG_RUNTIME_DIR ?? tmpdir() };
  if (!folder) return [quiet];
  const software = join(folder, manifest);
  const added = [env.VK_ADD_DRIVER_FILES ?? [], software].flat().join(delimiter);
  return [
    // The first choice adds SwiftShader to the system's drivers. Dawn still prefers hardware, and
    // on a machine with no GPU it does not print its warning that there are no drivers.
    { ...quiet, VK_ADD_DRIVER_FILES: added },
    // The second choice makes SwiftShader the only driver. It is needed because an old loader
    // ignores VK_ADD_DRIVER_FILES, as does any loader when the user has set either of these.
    { ...quiet, ...onlyDriver(folder) },
  ];
}

/** The variables that make the SwiftShader in `folder` the only driver, for new loaders and old. */
export function onlyDriver(folder: string): Record<string, string> {
  const manifest = join(folder, SWIFTSHADER_FILES.manifest);
  return { VK_DRIVER_FILES: manifest, VK_ICD_FILENAMES: manifest };
}

/**
 * Loads a shared library into the process, so that Dawn finds it when it later asks for it by name,
 * and returns whether that worked. `process.dlopen` expects a Node addon, so for any other library
 * it throws "did not self-register" after loading it. That error therefore means success.
 */
function loadLibrary(path: string): boolean {
  try {
    hostProcess.dlopen({ exports: {} }, path, STAY_LOADED);
    return true;
  } catch (error) {
    return (error as Error).message.includes('did not self-register');
  }
}
