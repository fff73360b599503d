// What `sanitize` costs a frame in CPU time. Dawn's null back end does no GPU work, so this needs no GPU.
import { sanitize } from 'gpu-ptr/testing';
import { create, globals } from 'webgpu';

const [DRAWS, FRAMES, ROUNDS] = [2000, 30, 5];

const dawn = create(['backend=null']);
Object.assign(globalThis, globals, { dawn });
const device: GPUDevice = await (await dawn.requestAdapter()).requestDevice();
const { queue } = device;
const { UNIFORM, VERTEX, COPY_DST } = GPUBufferUsage;

/** Sets up a scene, and gives the function that draws a frame of it. */
function scene({ isDynamic = false, writes = true }) {
  const format = 'rgba8unorm';
  const module = device.createShaderModule({
    code: `@vertex fn place() -> @builtin(position) vec4f { return vec4f(); }
      @fragment fn shade() -> @location(0) vec4f { return vec4f(); }`,
  });
  const layout = device.createBindGroupLayout({
    entries: [{ binding: 0, visibility: 1, buffer: { hasDynamicOffset: isDynamic } }],
  });
  const pipeline = device.createRenderPipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    vertex: { module },
    fragment: { module, targets: [{ format }] },
  });
  const view = device.createTexture({ size: [1], format, usage: 16 }).createView();
  const uniform = (size) => {
    const buffer = device.createBuffer({ size, usage: UNIFORM | COPY_DST });
    const entries = [{ binding: 0, resource: { buffer, size: 64 } }];
    return { buffer, group: device.createBindGroup({ layout, entries }) };
  };
  const shared = uniform(256 * DRAWS);
  const objects = Array.from({ length: DRAWS }, (_, at) => ({
    ...(isDynamic ? shared : uniform(64)),
    offsets: isDynamic ? [256 * at] : [],
    vertices: device.createBuffer({ size: 36, usage: VERTEX }),
  }));
  const matrix = new Float32Array(16);
  return () => {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginRenderPass({
      colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
    });
    pass.setPipeline(pipeline);
    for (const { buffer, group, offsets, vertices } of objects) {
      matrix[0]++;
      if (writes) queue.writeBuffer(buffer, offsets[0] ?? 0, matrix);
      if (isDynamic) pass.setBindGroup(0, group, offsets);
      else pass.setBindGroup(0, group);
      pass.setVertexBuffer(0, vertices);
      pass.draw(3);
    }
    pass.end();
    queue.submit([encoder.finish()]);
  };
}

/** The milliseconds of CPU time that a steady frame takes. */
async function timeOf(options) {
  const frame = scene(options);
  const run = async (count: number) => {
    for (let at = 0; at < count; at++) await queue.onSubmittedWorkDone(frame());
  };
  await run(10);
  const start = process.cpuUsage();
  await run(FRAMES);
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000 / FRAMES;
}

const median = (times: number[]) => times.sort((a, b) => a - b)[times.length >> 1];

for (const [name, options] of Object.entries({
  'a write and a buffer each': {},
  'a write and a dynamic offset each': { isDynamic: true },
  'no writes': { writes: false },
})) {
  const [plain, sanitized] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    plain.push(await timeOf(options));
    sanitized.push(await sanitize(() => timeOf(options)));
  }
  const [before, after] = [median(plain), median(sanitized)];
  console.log(
    `${DRAWS} draws, ${name}: ${before.toFixed(1)} ms, sanitized ${after.toFixed(1)} ms, ${(after / before).toFixed(1)}x`,
  );
}
device.destroy();
