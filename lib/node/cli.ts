#!/usr/bin/env node
import { setup } from './setup.js';

const USAGE = `Usage: gpu-ptr setup [--software]

Names the WebGPU adapter that openDevice will use. If there is none, on Debian it unpacks a
software one into your cache folder, without root; elsewhere it names the package to install.

  --software  Does that for forceFallbackAdapter, which a GPU does not satisfy.`;

const command = process.argv.slice(2).join(' ');

if (command === 'setup' || command === 'setup --software') {
  setup(console.log, { forceFallbackAdapter: command !== 'setup' }).catch((error: unknown) => {
    console.error(`gpu-ptr setup: ${(error as Error).message}`);
    process.exitCode = 1;
  });
} else if (command === '--help' || command === '-h') {
  console.log(USAGE);
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
