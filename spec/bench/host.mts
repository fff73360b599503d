// Times the host's share of the small operations, with no GPU: npm run bench:host [-- SECTION...]
// Dawn's null back end runs no command, so this shows a change in the cost of JavaScript and of the calls
// into Dawn. It says nothing of results, or of the GPU's time.
import { cpus } from 'node:os';
import { create, globals } from 'webgpu';
import { reportLateError } from './harness/late-errors.mjs';
import { runSections } from './harness/run.mjs';
import { downloads } from './sections/downloads.mjs';
import { SECTIONS } from './sections/index.mjs';

process.on('unhandledRejection', reportLateError);
Object.assign(globalThis, globals);

const { programs, frames, operations, allocation, scaling } = SECTIONS;
const reads = { title: 'A lone read', groups: [downloads(4, 20)] };

/** It is exported to keep it alive, since Dawn crashes if it is collected before its devices. */
export const gpu = create(['backend=null']);

const passed = await runSections(
  { programs, frames, operations, reads, allocation, scaling },
  process.argv.slice(2),
  {
    runtime: 'node',
    host: `${cpus()[0].model}, Node ${process.version}`,
    // It has only the default limits, and these sections need no others.
    openDevice: async () => (await gpu.requestAdapter()).requestDevice(),
  },
);
process.exitCode = passed ? 0 : 1;
