// Runs a simulation for 10,000 frames, and shows that its memory stays flat.
import { synchronize } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { trackMemory } from 'gpu-ptr/testing';
import { Simulation } from './support/simulation.mjs';

using device = await openDevice();
using tracker = trackMemory({ device });
{
  using simulation = new Simulation(device, 256);
  for (let frame = 1; frame <= 10_000; frame++) {
    simulation.step();
    if (frame % 100 === 0) await synchronize(device);
    if (frame % 2000 !== 0) continue;
    const { reservedBytes } = simulation.pool.stats;
    const memory = `${tracker.liveBytes} live, ${tracker.peakBytes} at the peak, ${reservedBytes} pooled`;
    const x = await simulation.particles.at(0).get();
    console.log(`frame ${frame}: x = ${x.toFixed(3)}; bytes: ${memory}`);
  }
}
tracker.assertNoLeaks();
