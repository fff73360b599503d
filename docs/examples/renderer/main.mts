// Start it with `npm run demo:renderer`.
import { trackMemory } from 'gpu-ptr/testing';
import { Renderer, type Model } from './renderer.mjs';
import { checkerboard, prism } from './shapes.mjs';

const status = document.querySelector('span')!;

/** Four models share two textures. This function's own handles end with it. */
function loadModels(renderer: Renderer): Model[] {
  using red = renderer.texture('red', [2, 2], checkerboard(220, 40, 40));
  using blue = renderer.texture('blue', [2, 2], checkerboard(40, 90, 220));
  return [
    renderer.model(prism(4, 1), red),
    renderer.model(prism(3, 0), red),
    renderer.model(prism(6, 1), blue),
    renderer.model(prism(5, 0), blue),
  ];
}

async function run(): Promise<void> {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error('This browser has no WebGPU adapter.');
  const device = await adapter.requestDevice();
  device.onuncapturederror = ({ error }) => reportError(new Error(error.message));
  const canvas = document.querySelector('canvas')!;

  using memory = trackMemory({ device });
  using renderer = new Renderer(device, canvas);
  const models = loadModels(renderer);
  const draw = () => renderer.draw(models, performance.now() / 1000);

  document
    .querySelector('#remove')!
    .addEventListener('click', () => models.pop()?.[Symbol.dispose]());
  document.querySelector('#screenshot')!.addEventListener('click', async () => {
    draw();
    const href = URL.createObjectURL(await renderer.screenshot());
    Object.assign(document.createElement('a'), { href, download: 'screenshot.png' }).click();
    URL.revokeObjectURL(href);
  });

  for (;;) {
    const [width, height] = [canvas.clientWidth || 1, canvas.clientHeight];
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    draw();
    const bytes = memory.liveBytes.toLocaleString('en-US');
    status.textContent = `${models.length} models at ${width} by ${height}, in ${bytes} bytes`;
    await device.queue.onSubmittedWorkDone();
    await new Promise(requestAnimationFrame);
  }
}

run().catch((error: Error) => (status.textContent = error.message));
