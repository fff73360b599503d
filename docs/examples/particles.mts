// Runs a simulation for 10,000 frames, and shows that its memory stays flat.
import { attach, makeUnique, PoolResource } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { trackMemory } from 'gpu-ptr/testing';
import { disc, simulation } from './support/simulation.mjs';

using device = await openDevice();
using attachment = attach(device);
using tracker = trackMemory({ device });
{
  using pool = new PoolResource(device);
  using particles = makeUnique(device, disc(256), { label: 'particles' });
  const step = simulation(device, pool);

  for (let frame = 1; frame <= 10_000; frame++) {
    step(particles, frame);
    if (frame % 2000 !== 0) continue;
    const x = await particles.at(0).get();
    const memory = `${tracker.liveBytes} live, ${tracker.peakBytes} at the peak, ${pool.stats.reservedBytes} pooled`;
    console.log(`frame ${frame}: x = ${x.toFixed(3)}; bytes: ${memory}`);
  }
}
tracker.assertNoLeaks();
