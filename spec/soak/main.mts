// Usage: npm run soak [-- OPERATIONS]
import assert from 'node:assert/strict';
import { openDevice } from 'gpu-ptr/node';
import { mixed } from './mixed.mjs';
import { uploads } from './uploads.mjs';

const operations = Number(process.argv[2] ?? 1_000_000);
assert(operations > 0, 'Give a positive number of operations.');

using device = await openDevice();
device.onuncapturederror = ({ error }) => assert.fail(error.message);
console.log(`Adapter: ${device.adapterInfo.device} (${device.adapterInfo.description})`);
await mixed(device, operations);
await uploads(device, Math.ceil(operations * 0.01024));
