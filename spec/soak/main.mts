// Usage: npm run soak [-- OPERATIONS [SEED]]
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { openDevice } from 'gpu-ptr/node';
import { Census } from '../support/census.js';
import { limitEdges, THRESHOLD_EDGES } from '../support/edges.js';
import { shrink, TINY_LIMITS } from '../support/wrappers.js';
import { checkUsagePrograms } from '../usage/model/programs.js';
import { nearEdges } from './edges.mjs';
import { mixed } from './mixed.mjs';
import { uploads } from './uploads.mjs';

const operations = Number(process.argv[2] ?? 1_000_000);
const seed = Number(process.argv[3] ?? randomInt(2 ** 30));
assert(Number.isInteger(operations) && operations > 0, 'Give a positive number of operations.');
assert(Number.isInteger(seed), 'Give a whole number as the seed.');
console.log(`Seed: ${seed}. To repeat this run: npm run soak -- ${operations} ${seed}`);

async function open() {
  const device = await openDevice();
  device.onuncapturederror = ({ error }) => assert.fail(error.message);
  return device;
}

const sizeClasses = THRESHOLD_EDGES.map(({ bytes }) => bytes);
{
  using device = await open();
  using census = new Census(device, sizeClasses);
  console.log(`Adapter: ${device.adapterInfo.device} (${device.adapterInfo.description})`);
  // This comes first, since large operations would upset its measure of the process's memory.
  await mixed(device, operations, seed);
  await uploads(device, Math.ceil(operations * 0.01024));
  await nearEdges(device, THRESHOLD_EDGES, operations / 100, seed);
  census.print();
  const steps = await checkUsagePrograms(device, { seed, numRuns: Math.ceil(operations / 500) });
  console.log(`${steps} steps among raw encoders, bundles and lost work: all as the model says.`);
}
{
  console.log('On a device with tiny limits:');
  using device = shrink(await open(), TINY_LIMITS);
  using census = new Census(device, sizeClasses);
  await nearEdges(device, limitEdges(device), operations / 400, seed);
  census.print();
}
