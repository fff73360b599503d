// Writes the memory report of a small training loop that forgets each step's loss.
import { writeFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { makeUnique, PoolResource, type UniqueDevicePtr } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { trackMemory } from 'gpu-ptr/testing';

const MiB = 2 ** 20;

using device = await openDevice();
using pool = new PoolResource(device);
using tracker = trackMemory({ device });
using weights = makeUnique(device, Uint8Array, 6 * MiB, { label: 'weights' });
const losses: UniqueDevicePtr<Uint8Array>[] = [];

async function train(step: number) {
  using batch = makeUnique(pool, Uint8Array, 4 * MiB, { label: 'batch' });
  await pause(20);
  using activations = makeUnique(pool, Uint8Array, 8 * MiB, { label: 'activations' });
  await pause(20);
  losses.push(makeUnique(device, Uint8Array, MiB, { label: `loss ${step}` }));
  if (step === 7) await evaluate();
  await pause(20);
}

async function evaluate() {
  using samples = makeUnique(device, Uint8Array, 10 * MiB, { label: 'samples' });
  const usage = GPUTextureUsage.RENDER_ATTACHMENT;
  const preview = device.createTexture({
    label: '<preview>',
    size: [1024, 1024],
    format: 'rgba8unorm',
    usage,
  });
  await samples.read();
  await pause(60);
  preview.destroy();
}

for (let step = 0; step < 12; step++) {
  await train(step);
  await pause(20);
}
writeFileSync(process.argv[2] ?? 'memory.html', tracker.toHtml());
for (const loss of losses) loss.dispose();
