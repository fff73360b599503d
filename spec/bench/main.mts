// Usage: npm run bench [-- SECTION...]. It prints Markdown, and fails on any wrong result.
import { cpus } from 'node:os';
import { onError } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { allocation } from './allocation.mjs';
import { contiguous, shaped } from './bandwidth.mjs';
import { batches } from './batches.mjs';
import { GiB } from './measure.mjs';
import { heading, judging } from './table.mjs';
import { temporaries } from './temporaries.mjs';
import { downloads, scratchKept, uploads } from './transfers.mjs';

function abort(error: unknown) {
  console.error(error);
  process.exit(1);
}

async function open(requiredLimits = {}) {
  const device = await openDevice({ requiredLimits });
  device.onuncapturederror = ({ error }) => abort(error.message);
  return device;
}

using errors = onError(abort);
using device = await open();
using roomy = await open({ maxBufferSize: GiB, maxStorageBufferBindingSize: GiB });

const { device: name, description, isFallbackAdapter } = device.adapterInfo;
// Software shows that the results are right, and says nothing about speed.
judging.targets = !isFallbackAdapter;
const scale = isFallbackAdapter ? 1 / 256 : 1;
console.log(
  `Adapter: ${name} (${description}). Host: ${cpus()[0].model}, Node ${process.version}.`,
);
if (isFallbackAdapter)
  console.log('This adapter is software, so sizes are cut and targets do not apply.');

const sections = {
  async bandwidth() {
    heading('On the device');
    await contiguous(device, scale, 'default');
    await contiguous(roomy, scale, 'maximum');
    await shaped(roomy, scale);
  },
  async transfers() {
    heading('Between host and device');
    await uploads(device, scale);
    await downloads(device, scale);
    await scratchKept(roomy, scale);
  },
  async batches() {
    heading('Small operations, each');
    await batches(device);
    await temporaries(device, scale);
  },
  async allocation() {
    heading('Allocate and free');
    await allocation(device);
  },
};

const chosen = process.argv.slice(2);
for (const section of chosen.length > 0 ? chosen : Object.keys(sections)) {
  if (!Object.hasOwn(sections, section))
    abort(`The sections are ${Object.keys(sections).join(', ')}.`);
  await sections[section]();
}
