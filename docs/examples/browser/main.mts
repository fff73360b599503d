// Start it with `npm run demo`.
import { attach, copy, makeUnique, PoolResource, synchronize } from 'gpu-ptr';
import { trackMemory } from 'gpu-ptr/testing';
import { disc, simulation } from '../support/simulation.mjs';
import { painter } from './painter.mjs';

const show = (selector: string, text: string) =>
  (document.querySelector(selector)!.textContent = text);
const kibibytes = (bytes: number) => `${Math.round(bytes / 1024).toLocaleString('en-US')} KiB`;

async function run(): Promise<void> {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error('This browser has no WebGPU adapter.');
  const device = await adapter.requestDevice();
  const leaking = document.querySelector('input')!;

  using attachment = attach(device);
  using everything = trackMemory({ device });
  using pool = new PoolResource(device);
  using particles = makeUnique(device, disc(20_000), { label: 'particles' });
  const step = simulation(device, pool);
  const paint = painter(device, document.querySelector('canvas')!);
  // It starts after the particles were made, so all that it finds live was forgotten.
  using frames = trackMemory({ device });

  for (let frame = 1; ; frame++) {
    step(particles, frame);
    paint(particles);
    if (leaking.checked) {
      // eslint-disable-next-line gpu-ptr/require-using -- The demo leaks this on purpose.
      const sample = makeUnique(pool, Float32Array, 4096, { label: 'sample' });
      copy(particles.subarray(0, 4096), sample);
    }

    show('#frames', frame.toLocaleString('en-US'));
    show('#live', kibibytes(everything.liveBytes));
    show('#peak', kibibytes(everything.peakBytes));
    show('#pooled', kibibytes(pool.stats.reservedBytes));
    try {
      frames.assertNoLeaks();
    } catch (report) {
      show('pre', (report as Error).message);
    }
    await synchronize(device);
    await new Promise(requestAnimationFrame);
  }
}

run().catch((error: Error) => show('pre', error.message));
