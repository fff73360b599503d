// A frame of many objects, each with a new matrix and a draw.
import { ArenaResource, bindGroup, BufferUsage, copy, makeUnique } from 'gpu-ptr';
import { bind, rawBuffer, submit } from '../by-hand.mjs';
import { ensureSame, readBack } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted } from '../harness/units.mjs';

const MATRIX_WORDS = 16;
const SLOT_WORDS = 64;
const { UNIFORM } = BufferUsage;

// Each object is one pixel of a row, and leaves the first word of its matrix there.
const shader = (width: number) => `
  @group(0) @binding(0) var<uniform> matrix: array<vec4u, 4>;
  @vertex fn place(@builtin(vertex_index) x: u32) -> @builtin(position) vec4f {
    return vec4f((f32(x) + 0.5) / ${width} * 2 - 1, 0, 0, 1);
  }
  @fragment fn shade() -> @location(0) u32 { return matrix[0].x; }`;

type Bind = (pass: GPURenderPassEncoder, at: number, matrix: Uint32Array<ArrayBuffer>) => void;

/** What all versions share. `frame` makes a contender from the way that it binds each matrix. */
function stage({ own }: Bench, device: GPUDevice, count: number, hasDynamicOffset = false) {
  const module = device.createShaderModule({ code: shader(count) });
  const layout = device.createBindGroupLayout({
    entries: [{ binding: 0, visibility: GPUShaderStage.FRAGMENT, buffer: { hasDynamicOffset } }],
  });
  const pipeline = device.createRenderPipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    vertex: { module },
    fragment: { module, targets: [{ format: 'r32uint' }] },
    primitive: { topology: 'point-list' },
  });
  const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
  const texture = own(device.createTexture({ size: [count, 1], format: 'r32uint', usage }));
  const view = texture.createView();
  const picture = own(rawBuffer(device, 4 * count));
  const matrices = Array.from({ length: count }, () => new Uint32Array(MATRIX_WORDS));
  let tick = 0;

  const frame = (bindMatrix: Bind, beforeSubmit?: () => void): Contender => ({
    device,
    operations: count,
    isFrame: true,
    run: () =>
      submit(device, (encoder) => {
        const pass = encoder.beginRenderPass({
          colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
        });
        pass.setPipeline(pipeline);
        for (let at = 0; at < count; at++) {
          matrices[at][0] = ++tick;
          bindMatrix(pass, at, matrices[at]);
          pass.draw(1, 1, at);
        }
        pass.end();
        beforeSubmit?.();
      }),
    spoil: () => (tick += count),
    async check() {
      submit(device, (each) => each.copyTextureToBuffer({ texture }, { buffer: picture }, [count]));
      const expected = Uint32Array.from(matrices, (_, at) => tick - count + 1 + at);
      ensureSame(await readBack(device, [picture]), expected);
    },
  });
  return { layout, matrices, frame };
}

function expert(bench: Bench, count: number) {
  const { device, own } = bench;
  const { layout, frame } = stage(bench, device, count, true);
  const all = new Uint32Array(count * SLOT_WORDS);
  const buffer = own(rawBuffer(device, all.byteLength, UNIFORM));
  const group = bind(device, layout, [{ buffer, size: 4 * MATRIX_WORDS }]);
  const offset = new Uint32Array(1);
  const bindMatrix: Bind = (pass, at, matrix) => {
    all.set(matrix, at * SLOT_WORDS);
    offset[0] = 4 * at * SLOT_WORDS;
    pass.setBindGroup(0, group, offset, 0, 1);
  };
  return frame(bindMatrix, () => device.queue.writeBuffer(buffer, 0, all));
}

function typical(bench: Bench, count: number) {
  const { device, own } = bench;
  const { queue } = device;
  const { layout, matrices, frame } = stage(bench, device, count);
  const buffers = matrices.map(({ byteLength }) => own(rawBuffer(device, byteLength, UNIFORM)));
  const groups = buffers.map((buffer) => bind(device, layout, [{ buffer }]));
  return frame((pass, at, matrix) => {
    queue.writeBuffer(buffers[at], 0, matrix);
    pass.setBindGroup(0, groups[at]);
  });
}

function fromArena(bench: Bench, count: number) {
  const { attached: device, own } = bench;
  const { layout, matrices, frame } = stage(bench, device, count);
  const arena = own(new ArenaResource(device));
  const blocks = matrices.map((matrix) => own(makeUnique(arena, matrix, { usage: UNIFORM })));
  return frame((pass, at, matrix) => {
    copy(matrix, blocks[at]);
    pass.setBindGroup(0, bindGroup(device, layout, [blocks[at]]));
  });
}

function withHostBytes(bench: Bench, count: number) {
  const { attached: device } = bench;
  const { layout, frame } = stage(bench, device, count);
  return frame((pass, _, matrix) => pass.setBindGroup(0, bindGroup(device, layout, [matrix])));
}

export function scene(bench: Bench): Row[] {
  const count = bench.cutCount(2000);
  const work = `scene: ${counted(count)} matrices and draws`;
  const baselines = [
    { baseline: 'expert: one `writeBuffer`, dynamic offsets', theirs: expert(bench, count) },
    { baseline: 'typical: a group and a `writeBuffer` each', theirs: typical(bench, count) },
  ];
  return [
    { work: `${work}, by \`copy\` to an arena`, ours: fromArena(bench, count) },
    { work: `${work}, as host bytes in \`bindGroup\``, ours: withHostBytes(bench, count) },
  ].flatMap((row) => baselines.map((baseline) => ({ ...row, ...baseline })));
}
