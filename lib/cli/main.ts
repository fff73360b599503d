#!/usr/bin/env node
import { printable } from '../core/errors.js';
import { setup } from '../node/setup.js';
import { check } from './check.js';

const USAGE = `Usage: gpu-ptr check URL [options]
       gpu-ptr setup [--software]

check opens the page in Chromium, and reports GPU memory that grows, is misused or churns. It exits
with 0 if the page is clean, 1 for growth or misuse, and 2 if it could not check.

  --step FILE     A module whose default export is given Playwright's page, and does one step of
                  the app. Without it, a step lets frames run.
  --seconds N     How long to watch the page. 6 by default.
  --html FILE     Writes the memory report, with the findings.
  --json FILE     Writes the results as JSON.
  --ignore LABEL  Leaves out what has this label. It can be given more than once.
  --strict        Exits with 1 for churn too.
  --browser FILE  The Chromium or Chrome to start, in place of Playwright's own.

setup names the WebGPU adapter that openDevice will use. If there is none, on Debian it unpacks a
software one into your cache folder, without root; elsewhere it names the package to install.

  --software      Does that for forceFallbackAdapter, which a GPU does not satisfy.`;

const [command, ...args] = process.argv.slice(2);

function failWith(status: number): (error: unknown) => void {
  return (error) => {
    console.error(printable(`gpu-ptr ${command}: ${(error as Error).message}`));
    process.exitCode = status;
  };
}

if (process.argv.slice(2).some((arg) => arg === '--help' || arg === '-h')) {
  console.log(USAGE);
} else if (command === 'check') {
  // Whatever the step leaves unhandled must not look like a finding, which Node's own 1 would.
  process.on('uncaughtException', (error) => (failWith(2)(error), process.exit()));
  check(args).then((status) => (process.exitCode = status), failWith(2));
} else if (command === 'setup' && ['', '--software'].includes(args.join(' '))) {
  setup(console.log, { forceFallbackAdapter: args.length > 0 }).catch(failWith(1));
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
