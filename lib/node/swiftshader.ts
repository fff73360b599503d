import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { hostProcess } from './host-process.js';

/** SwiftShader is the software Vulkan driver that Chromium ships, beside a Vulkan loader. */
export const SWIFTSHADER_FILES = {
  driver: 'libvk_swiftshader.so',
  manifest: 'vk_swiftshader_icd.json',
  loader: 'libvulkan.so.1',
} as const;

export const DEBIAN_CHROMIUM = '/usr/lib/chromium';

const BROWSER_FOLDERS = [
  DEBIAN_CHROMIUM,
  '/usr/lib/chromium-browser',
  '/usr/lib64/chromium-browser',
  '/opt/google/chrome',
];

/** Where `gpu-ptr setup` puts its copy. */
export function cacheFolder(): string {
  const { XDG_CACHE_HOME } = hostProcess.env;
  return join(
    XDG_CACHE_HOME?.startsWith('/') ? XDG_CACHE_HOME : join(homedir(), '.cache'),
    'gpu-ptr',
    'swiftshader',
  );
}

/** The folder of the cached SwiftShader, or else of an installed browser's. */
export function findSwiftShader(): string | undefined {
  const { driver, manifest } = SWIFTSHADER_FILES;
  return [cacheFolder(), ...BROWSER_FOLDERS].find((folder) =>
    [driver, manifest].every((file) => existsSync(join(folder, file))),
  );
}
