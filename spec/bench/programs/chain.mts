// Post-processing: ten passes in one encoder, each from one target into the next.
import { bindGroup, makeTexture, PoolResource, recordInto, textureView } from 'gpu-ptr';
import { rawBuffer, submit } from '../by-hand.mjs';
import { ensureSame, readBack } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';

const PASSES = 10;
const format = 'r32uint';

const SHADER = `
  @group(0) @binding(0) var previous: texture_2d<u32>;
  @vertex fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner % 2) * 4 - 1, f32(corner / 2) * 4 - 1, 0, 1);
  }
  @fragment fn shade(@builtin(position) at: vec4f) -> @location(0) u32 {
    return textureLoad(previous, vec2u(at.xy), 0).x + 1;
  }`;

function stage({ own }: Bench, device: GPUDevice, size: number[]) {
  const { RENDER_ATTACHMENT, TEXTURE_BINDING, COPY_SRC } = GPUTextureUsage;
  const descriptor = {
    size,
    format,
    usage: RENDER_ATTACHMENT | TEXTURE_BINDING | COPY_SRC,
  } as const;
  const module = device.createShaderModule({ code: SHADER });
  const pipeline = device.createRenderPipeline({
    layout: 'auto',
    vertex: { module },
    fragment: { module, targets: [{ format }] },
  });
  const [input, output] = [0, 1].map(() => own(device.createTexture(descriptor)));
  const [inputView, outputView] = [input.createView(), output.createView()];
  const row = own(rawBuffer(device, 4 * size[0]));
  const begin = (encoder: GPUCommandEncoder, view: GPUTextureView) =>
    encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
  return {
    descriptor,
    pipeline,
    inputView,
    outputView,
    draw(encoder: GPUCommandEncoder, group: GPUBindGroup, view: GPUTextureView) {
      const pass = begin(encoder, view);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.draw(3);
      pass.end();
    },
    frame: (encode: (encoder: GPUCommandEncoder) => void): Contender => ({
      device,
      operations: PASSES,
      isFrame: true,
      run: () => submit(device, encode),
      spoil: () => submit(device, (encoder) => begin(encoder, outputView).end()),
      async check() {
        const source = { texture: output, origin: [0, size[1] - 1] };
        submit(device, (encoder) =>
          encoder.copyTextureToBuffer(source, { buffer: row }, [size[0]]),
        );
        ensureSame(await readBack(device, [row]), new Uint32Array(size[0]).fill(PASSES));
      },
    }),
  };
}

function byHand(bench: Bench, size: number[]) {
  const { device, own } = bench;
  const { descriptor, pipeline, inputView, outputView, draw, frame } = stage(bench, device, size);
  const views = [0, 1].map(() => own(device.createTexture(descriptor)).createView());
  const layout = pipeline.getBindGroupLayout(0);
  const [first, ...groups] = [inputView, ...views].map((resource) =>
    device.createBindGroup({ layout, entries: [{ binding: 0, resource }] }),
  );
  return frame((encoder) => {
    for (let at = 0; at < PASSES; at++) {
      const group = at === 0 ? first : groups[(at - 1) % 2];
      draw(encoder, group, at === PASSES - 1 ? outputView : views[at % 2]);
    }
  });
}

function pooled(bench: Bench, size: number[]) {
  const { attached: device, own } = bench;
  const { descriptor, pipeline, inputView, outputView, draw, frame } = stage(bench, device, size);
  const pool = own(new PoolResource(device));
  return frame((encoder) => {
    using policy = recordInto(device, encoder);
    let source: ReturnType<typeof makeTexture> | undefined;
    for (let at = 0; at < PASSES; at++) {
      using previous = source;
      const group = bindGroup(device, pipeline, [previous ?? inputView]);
      source =
        at < PASSES - 1
          ? makeTexture(pool, descriptor, { policy, uninitialized: true })
          : undefined;
      draw(encoder, group, source ? textureView(source) : outputView);
    }
  });
}

export function chain(bench: Bench): Row[] {
  return [
    [1920, 1080],
    [3840, 2160],
  ].map((full) => {
    const size = full.map(bench.cutCount);
    return {
      work: `chain: ${PASSES} passes of ${size.join(' by ')} into pooled targets`,
      ours: pooled(bench, size),
      baseline: 'expert: two kept targets and groups',
      theirs: byHand(bench, size),
    };
  });
}
