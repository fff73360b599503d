import { wrongType } from '../core/checks.js';
import { checkOptions } from '../core/options.js';

/** A canvas can be presented only if Chromium itself draws on the adapter that WebGPU uses. */
const LINUX_SOFTWARE = [
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
  '--use-angle=swiftshader',
  '--use-webgpu-adapter=swiftshader',
];
const LINUX_HARDWARE = [
  '--enable-features=Vulkan',
  '--use-angle=vulkan',
  '--disable-vulkan-surface',
];
const SOFTWARE = ['--use-angle=swiftshader', '--use-webgpu-adapter=swiftshader'];
const HARDWARE = ['--enable-gpu', '--ignore-gpu-blocklist'];

/**
 * The options of `chromium.launch` under which a page can draw to a canvas with WebGPU and no display.
 * With fewer flags it gets a device, and loses it at the first frame.
 *
 * @param options - `gpu: true` takes the machine's GPU. The default is software, which needs none.
 * @throws `usage` for a wrong option.
 * @example
 * ```ts
 * import { launchOptions } from 'gpu-ptr/playwright';
 * import { chromium } from 'playwright-core';
 *
 * const browser = await chromium.launch({ ...launchOptions(), timeout: 60_000 });
 * ```
 */
export function launchOptions(options: { readonly gpu?: boolean | undefined } = {}): {
  args: string[];
} {
  checkOptions(options, ['gpu']);
  const { gpu = false } = options;
  if (typeof gpu !== 'boolean') wrongType('gpu', 'a boolean', gpu);
  const onLinux = gpu ? [...HARDWARE, ...LINUX_HARDWARE] : LINUX_SOFTWARE;
  const elsewhere = gpu ? HARDWARE : SOFTWARE;
  return {
    args: ['--enable-unsafe-webgpu', ...(process.platform === 'linux' ? onLinux : elsewhere)],
  };
}
