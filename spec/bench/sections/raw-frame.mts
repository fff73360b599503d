// What `attach` and `sanitize` cost a program that uses no pointer. The frame writes a uniform for each object,
// draws each with its own bind group, and copies the picture out in a second encoder.
import { sanitize } from 'gpu-ptr/testing';
import { bind, rawBuffer } from '../by-hand.mjs';
import { mustHold, noise, split, spoilBuffers } from '../harness/host-checks.mjs';
import { reportLateError } from '../harness/late-errors.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted } from '../harness/units.mjs';

const COLOR_BYTES = 16;
const FORMAT = 'rgba32uint';

// Each object is one pixel of a picture that is one row high.
const shader = (width: number) => `
  @group(0) @binding(0) var<uniform> color: vec4u;

  @vertex fn place(@builtin(vertex_index) x: u32) -> @builtin(position) vec4f {
    return vec4f((f32(x) + 0.5) / ${width} * 2 - 1, 0, 0, 1);
  }

  @fragment fn shade() -> @location(0) vec4u {
    return color;
  }`;

function renderer({ own }: Bench, device: GPUDevice, count: number): Contender {
  const module = device.createShaderModule({ code: shader(count) });
  const pipeline = device.createRenderPipeline({
    layout: 'auto',
    vertex: { module },
    fragment: { module, targets: [{ format: FORMAT }] },
    primitive: { topology: 'point-list' },
  });
  const data = noise(count * COLOR_BYTES);
  const colors = split(data, COLOR_BYTES);
  const uniforms = colors.map(() => own(rawBuffer(device, COLOR_BYTES, GPUBufferUsage.UNIFORM)));
  const layout = pipeline.getBindGroupLayout(0);
  const groups = uniforms.map((buffer) => bind(device, layout, [{ buffer }]));
  const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
  const texture = own(device.createTexture({ size: [count, 1], format: FORMAT, usage }));
  const view = texture.createView();
  const picture = own(rawBuffer(device, data.length));
  const { queue } = device;

  const outcome = mustHold(device, [picture], data);
  return {
    ...outcome,
    operations: count,
    spoil() {
      spoilBuffers(device, uniforms);
      outcome.spoil();
    },
    run() {
      const drawing = device.createCommandEncoder();
      const pass = drawing.beginRenderPass({
        colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
      });
      pass.setPipeline(pipeline);
      for (let at = 0; at < count; at++) {
        queue.writeBuffer(uniforms[at], 0, colors[at]);
        pass.setBindGroup(0, groups[at]);
        pass.draw(1, 1, at);
      }
      pass.end();
      const copying = device.createCommandEncoder();
      copying.copyTextureToBuffer({ texture }, { buffer: picture }, [count, 1]);
      queue.submit([drawing.finish(), copying.finish()]);
    },
  };
}

export function rawFrame(bench: Bench): Row[] {
  const count = bench.cutCount(1000);
  return [
    {
      work: `a raw frame of ${counted(count)} uniforms and draws, attached`,
      ours: renderer(bench, bench.attached, count),
      baseline: 'the same, not attached',
      theirs: renderer(bench, bench.device, count),
    },
  ];
}

export async function sanitizedFrame(bench: Bench): Promise<Row[]> {
  const count = bench.cutCount(2000);
  const device = await bench.open();
  // The sanitizer watches this device until the group ends.
  const ended = new Promise((end) => bench.own({ destroy: () => end(null) }));
  sanitize(() => ended, { device }).catch(reportLateError);
  return [
    {
      work: `a raw frame of ${counted(count)} uniforms and draws, sanitized`,
      ours: renderer(bench, device, count),
      baseline: 'the same, not sanitized',
      theirs: renderer(bench, bench.device, count),
    },
  ];
}
