#!/usr/bin/env node
import { setup } from './setup.js';

const USAGE = `Usage: gpu-ptr setup

Names the WebGPU adapter that openDevice will use. If there is none, on Debian it unpacks a
software one into your cache folder, without root; elsewhere it names the package to install.`;

const command = process.argv.slice(2).join(' ');

if (command === 'setup') {
  setup(console.log).catch((error: unknown) => {
    console.error(`gpu-ptr setup: ${(error as Error).message}`);
    process.exitCode = 1;
  });
} else if (command === '--help' || command === '-h') {
  console.log(USAGE);
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
