import { ArenaResource, attach, bindGroup, BufferUsage, copy, makeUnique } from 'gpu-ptr';
import { SharedHandle, texels, UniqueHandle, type UniqueDevicePtr } from 'gpu-ptr';
import { VERTEX_BYTES, type Shape } from './shapes.mjs';

const SHADER = /* wgsl */ `
  struct Pose { x: f32, angle: f32, aspect: f32 }
  struct Varyings { @builtin(position) position: vec4f, @location(0) uv: vec2f }

  @group(0) @binding(0) var<uniform> pose: Pose;
  @group(0) @binding(1) var image: texture_2d<f32>;

  @vertex fn place(@location(0) at: vec3f, @location(1) uv: vec2f) -> Varyings {
    let x = at.x * cos(pose.angle) - at.z * sin(pose.angle);
    let z = at.x * sin(pose.angle) + at.z * cos(pose.angle);
    return Varyings(vec4f((pose.x + x) / pose.aspect, at.y + z / 3, z + 1.5, 3), uv);
  }

  @fragment fn shade(in: Varyings) -> @location(0) vec4f {
    return textureLoad(image, vec2u(in.uv * 4) % 2, 0);
  }`;

const FORMAT = 'rgba8unorm';
const DEPTH = 'depth24plus';
const GEOMETRY = BufferUsage.VERTEX | BufferUsage.INDEX;

/** A mesh and its material. It is one of its texture's owners, so the last model frees that. */
export class Model implements Disposable {
  constructor(
    readonly vertices: UniqueDevicePtr<Float32Array>,
    readonly indices: UniqueDevicePtr<Uint32Array>,
    readonly pose: UniqueDevicePtr<Float32Array>,
    readonly texture: SharedHandle<GPUTexture>,
  ) {}

  [Symbol.dispose](): void {
    for (const owner of [this.vertices, this.indices, this.pose, this.texture]) owner.dispose();
  }
}

export class Renderer implements Disposable {
  readonly #device: GPUDevice;
  readonly #context: GPUCanvasContext;
  readonly #pipeline: GPURenderPipeline;
  readonly #attachment: Disposable;
  readonly #arena: ArenaResource;
  readonly #depth = new UniqueHandle<GPUTexture>();

  constructor(device: GPUDevice, canvas: HTMLCanvasElement) {
    this.#device = device;
    this.#attachment = attach(device);
    this.#arena = new ArenaResource(device, { slabBytes: 2 ** 20 });
    this.#context = canvas.getContext('webgpu') as GPUCanvasContext;
    const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
    this.#context.configure({ device, format: FORMAT, usage });
    const module = device.createShaderModule({ code: SHADER });
    const attributes: GPUVertexAttribute[] = [
      { shaderLocation: 0, offset: 0, format: 'float32x3' },
      { shaderLocation: 1, offset: 12, format: 'float32x2' },
    ];
    this.#pipeline = device.createRenderPipeline({
      layout: 'auto',
      vertex: { module, buffers: [{ arrayStride: VERTEX_BYTES, attributes }] },
      fragment: { module, targets: [{ format: FORMAT }] },
      depthStencil: { format: DEPTH, depthWriteEnabled: true, depthCompare: 'less' },
    });
  }

  texture(label: string, size: [number, number], pixels: Uint8Array): SharedHandle<GPUTexture> {
    const device = this.#device;
    const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST;
    const descriptor = { label, size, format: FORMAT, usage } as const;
    using texture = SharedHandle.adopt(device, device.createTexture(descriptor));
    copy(pixels, texels(device, texture));
    return texture.move();
  }

  /** If a step throws, `using` frees what the earlier ones made. */
  model(shape: Shape, texture: SharedHandle<GPUTexture>): Model {
    const arena = this.#arena;
    const aligned = (alignment: number) => ({ usage: GEOMETRY, alignment });
    using vertices = makeUnique(arena, Float32Array.from(shape.vertices), aligned(VERTEX_BYTES));
    using indices = makeUnique(arena, Uint32Array.from(shape.indices), aligned(4));
    using pose = makeUnique(arena, Float32Array, 4, { usage: BufferUsage.UNIFORM });
    using shared = texture.clone();
    return new Model(vertices.move(), indices.move(), pose.move(), shared.move());
  }

  /** Draws the models in a row. */
  draw(models: readonly Model[], seconds: number): void {
    const device = this.#device;
    const target = this.#context.getCurrentTexture();
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginRenderPass({
      colorAttachments: [
        { view: target.createView(), clearValue: [0, 0, 0, 1], loadOp: 'clear', storeOp: 'store' },
      ],
      depthStencilAttachment: {
        view: this.#depthFor(target).createView(),
        depthClearValue: 1,
        depthLoadOp: 'clear',
        depthStoreOp: 'discard',
      },
    });
    pass.setPipeline(this.#pipeline);
    let slab: GPUBuffer | undefined;
    let indexSlab: GPUBuffer | undefined;
    models.forEach(({ vertices, indices, pose, texture }, at) => {
      // These uploads are gathered, and land in one pass just before the submit below.
      copy([3 * at - 1.5 * (models.length - 1), seconds + at, target.width / target.height], pose);
      // Meshes in one slab need no new binding: their offsets go into the draw.
      if (vertices.buffer !== slab) pass.setVertexBuffer(0, (slab = vertices.buffer));
      if (indices.buffer !== indexSlab) pass.setIndexBuffer((indexSlab = indices.buffer), 'uint32');
      pass.setBindGroup(0, bindGroup(device, this.#pipeline, [pose, texture]));
      pass.drawIndexed(
        indices.length,
        1,
        indices.byteOffset / 4,
        vertices.byteOffset / VERTEX_BYTES,
      );
    });
    pass.end();
    device.queue.submit([encoder.finish()]);
  }

  /** The frame that was just drawn, as a PNG. Call it before the page is next painted. */
  async screenshot(): Promise<Blob> {
    const view = texels(this.#device, this.#context.getCurrentTexture());
    const image = new ImageData(await view.read(Uint8ClampedArray), view.width, view.height);
    const canvas = new OffscreenCanvas(image.width, image.height);
    canvas.getContext('2d')!.putImageData(image, 0, 0);
    return canvas.convertToBlob();
  }

  [Symbol.dispose](): void {
    this.#depth.dispose();
    this.#arena.dispose();
    this.#attachment[Symbol.dispose]();
  }

  /** After a resize, assigning the new depth target frees the old one. */
  #depthFor({ width, height }: GPUTexture): GPUTexture {
    const old = this.#depth.get();
    if (old?.width !== width || old.height !== height) {
      const usage = GPUTextureUsage.RENDER_ATTACHMENT;
      const size = [width, height];
      const depth = this.#device.createTexture({ label: 'depth', size, format: DEPTH, usage });
      this.#depth.assign(UniqueHandle.adopt(this.#device, depth));
    }
    return this.#depth.value;
  }
}
