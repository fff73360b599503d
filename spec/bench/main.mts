// Runs the benchmark in Node: npm run bench [-- SECTION...]
// It prints Markdown. A wrong result or an error makes it fail.
import { cpus } from 'node:os';
import { openDevice } from 'gpu-ptr/node';
import { reportLateError } from './harness/late-errors.mjs';
import { runSections } from './harness/run.mjs';
import { SECTIONS } from './sections/index.mjs';

process.on('unhandledRejection', reportLateError);

// The other libraries are loaded only for their own section, so the rest runs without them.
const peers = async () => (await import('./sections/peers.mjs')).peers;

const passed = await runSections({ ...SECTIONS, peers }, process.argv.slice(2), {
  runtime: 'node',
  host: `${cpus()[0].model}, Node ${process.version}`,
  openDevice: (requiredLimits) => openDevice({ requiredLimits }),
});
process.exitCode = passed ? 0 : 1;
