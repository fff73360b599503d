// Start it with `npm run demo:renderer`.
import { Renderer } from './renderer.mjs';

const MiB = 2 ** 20;
const MAX_BYTES = 12 * MiB;

const element = (selector: string) => document.querySelector<HTMLElement>(selector)!;
const status = element('[role=status]');

function show({ bytes, entries, evictions, loading }: ReturnType<Renderer['draw']>): void {
  for (const [name, count] of Object.entries(bytes)) {
    element(`#budget .${name}`).style.width = `${(100 * count) / MAX_BYTES}%`;
    element(`#legend .${name} + output`).textContent = `${(count / MiB).toFixed(1)} MiB`;
  }
  status.textContent = `${entries} tiles cached, ${loading} loading, ${evictions} evicted`;
}

async function run(): Promise<void> {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error('This browser has no WebGPU adapter.');
  const device = await adapter.requestDevice();
  device.onuncapturederror = ({ error }) => reportError(new Error(error.message));
  const canvas = document.querySelector('canvas')!;
  const speed = document.querySelector('input')!;
  using renderer = new Renderer(device, canvas.getContext('webgpu') as GPUCanvasContext, MAX_BYTES);

  for (let x = 0; ; x += speed.valueAsNumber) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    show(renderer.draw({ x, y: Math.round(400 * Math.sin(x / 900)), width, height }));
    await device.queue.onSubmittedWorkDone();
    await new Promise(requestAnimationFrame);
  }
}

run().catch((error: Error) => (status.textContent = error.message));
