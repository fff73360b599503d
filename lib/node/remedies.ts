// What to tell someone who has no adapter. Each remedy is given only where following it helps.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hostProcess } from './host-process.js';
import { fixedEnvironment, runtimeName } from './runtime.js';
import { findSwiftShader, SWIFTSHADER_FILES } from './swiftshader.js';
import { onlyDriver } from './vulkan.js';

export const INSTALL_A_DRIVER =
  "Install your GPU's driver: WebGPU needs Metal or Direct3D 12 here.";

/** `other` describes the adapter that there is if `forceFallbackAdapter` is left out. */
export function whyNoAdapter(other?: string): string {
  const problem = other
    ? `Found no software adapter for forceFallbackAdapter. Leave that option out to use ${other}.`
    : 'Found no WebGPU adapter.';
  if (hostProcess.platform !== 'linux') return other ? problem : `${problem} ${INSTALL_A_DRIVER}`;
  try {
    const setup = `Run \`npx gpu-ptr setup${other ? ' --software' : ''}\` to get a software one.`;
    return `${problem} ${howToRestart() ?? setup}`;
  } catch (error) {
    // Deno lets a program look at files and variables only with permission.
    return `${problem} Could not look for a software one: ${(error as Error).message}`;
  }
}

/** How to reach an installed SwiftShader, if that takes variables that this process started without. */
export function howToRestart(): string | undefined {
  const folder = fixedEnvironment && findSwiftShader();
  if (!folder) return undefined;
  const variables = onlyDriver(folder);
  if (runtimeName !== 'Node' && existsSync(join(folder, SWIFTSHADER_FILES.loader))) {
    const paths = hostProcess.env.LD_LIBRARY_PATH?.split(':').filter(Boolean) ?? [];
    variables.LD_LIBRARY_PATH = [...new Set([...paths, folder])].join(':');
  }
  const entries = Object.entries(variables);
  if (entries.every(([name, value]) => hostProcess.env[name] === value)) return undefined;
  const assignments = entries.map(([name, value]) => `${name}=${quoteForShell(value)}`);
  return (
    `${fixedEnvironment} can use the software driver only if the process starts with it selected. ` +
    `Run this in your shell, then start the program again:\n\n  export ${assignments.join(' ')}\n`
  );
}

function quoteForShell(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Explains an error from loading the `webgpu` package. */
export function whyNoDawn({ code, message }: NodeJS.ErrnoException): string {
  const { platform, arch, versions } = hostProcess;
  const [reason = ''] = message.split('\nRequire stack');
  if (code === 'ERR_REQUIRE_ESM' || !('getBuiltinModule' in hostProcess)) {
    return `Could not load Dawn on Node ${versions.node}. Use Node 20.19, 22.12 or later.`;
  }
  if (code === 'MODULE_NOT_FOUND') {
    return reason.includes('dawn.node')
      ? `Could not load Dawn: the webgpu package has no binary for ${platform} on ${arch}.`
      : 'Could not load Dawn: the webgpu package is not installed. Run `npm install webgpu`.';
  }
  const needs = code === 'ERR_DLOPEN_FAILED' ? (BINARY_NEEDS[platform] ?? '') : '';
  return `Could not load Dawn: ${reason}\n${needs}`.trim();
}

const BINARY_NEEDS: Partial<Record<NodeJS.Platform, string>> = {
  linux:
    'Its binary needs glibc 2.34 and GLIBCXX 3.4.30, which Alpine, Debian 11 and Ubuntu 20.04 ' +
    'lack. Use Debian 12, Ubuntu 22.04 or later.',
  darwin: 'Its binary declares macOS 26 as its minimum.',
};
