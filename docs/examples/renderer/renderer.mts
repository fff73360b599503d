// Streams tiles under one budget. It counts no bytes, evicts nothing and keeps no target by itself.
import { attach, bindGroup, BufferUsage, CachedBundle, copy, DeviceCache } from 'gpu-ptr';
import { LimitResource, makeTexture, makeUnique, PoolResource, recordInto } from 'gpu-ptr';
import { texels, textureView, tidy, type DevicePtr, type UniqueHandle } from 'gpu-ptr';
import { beginPass, createPipelines, EFFECTS, FORMAT } from './pipelines.mjs';
import { fetchTile, TILE, tilesIn, VERTEX_FLOATS, type View } from './world.mjs';

interface Tile {
  readonly mesh: DevicePtr<Float32Array>;
  readonly image: UniqueHandle<GPUTexture>;
}

export class Renderer implements Disposable {
  readonly #device;
  readonly #context;
  readonly #pipelines;
  readonly #attachment;
  readonly #budget;
  readonly #pool;
  readonly #tiles;
  readonly #camera;
  readonly #scene;
  #inView: string[] = [];

  constructor(device: GPUDevice, context: GPUCanvasContext, maxBytes: number) {
    context.configure({ device, format: FORMAT });
    this.#device = device;
    this.#context = context;
    this.#attachment = attach(device);
    this.#pipelines = createPipelines(device);
    this.#budget = new LimitResource(device, { maxBytes });
    this.#pool = new PoolResource(this.#budget);
    this.#tiles = new DeviceCache<string, Tile>(this.#budget);
    this.#camera = makeUnique(this.#budget, Float32Array, 4, { usage: BufferUsage.UNIFORM });
    this.#scene = new CachedBundle(device, { colorFormats: [FORMAT] }, (to) => this.#record(to));
  }

  /** Draws the tiles that have arrived, and says what the budget held just before the submit. */
  draw(view: View) {
    const device = this.#device;
    const inView = tilesIn(view);
    if (inView.join() !== this.#inView.join()) this.#scene.invalidate();
    this.#inView = inView;
    copy([view.x, view.y, view.width, view.height], this.#camera);

    const encoder = device.createCommandEncoder({ label: 'frame' });
    // With this policy the pool may give out a target that an earlier pass is done with.
    using policy = recordInto(device, encoder);
    const newTarget = () =>
      makeTexture(this.#pool, describeImage(view.width, view.height), {
        policy,
        uninitialized: true,
      });

    using image = newTarget();
    const pass = beginPass(encoder, textureView(image));
    pass.executeBundles([this.#scene.value]);
    pass.end();
    for (const effect of EFFECTS.slice(0, -1)) {
      using target = newTarget();
      this.#apply(encoder, effect, image, textureView(target));
      image.swap(target);
    }
    this.#apply(encoder, EFFECTS.at(-1)!, image, this.#context.getCurrentTexture().createView());

    const figures = this.#figures();
    device.queue.submit([encoder.finish()]);
    return figures;
  }

  [Symbol.dispose](): void {
    const parts = [this.#scene, this.#tiles, this.#camera, this.#pool, this.#budget];
    for (const part of [...parts, this.#attachment]) part[Symbol.dispose]();
  }

  /** This runs again after `invalidate()`, and after the eviction of a tile that it drew. */
  #record(encoder: GPURenderBundleEncoder): void {
    const { terrain } = this.#pipelines;
    encoder.setPipeline(terrain);
    for (const key of this.#inView) {
      using tile = this.#tiles.find(key);
      if (!tile) {
        this.#load(key).catch((error: Error) => error.name === 'AbortError' || reportError(error));
        continue;
      }
      const { mesh, image } = tile.value;
      encoder.setBindGroup(0, bindGroup(this.#device, terrain, [this.#camera, image]));
      encoder.setVertexBuffer(0, mesh.buffer);
      encoder.draw(mesh.length / VERTEX_FLOATS);
    }
  }

  /** Asking twice for a tile loads it once. The budget makes room by evicting the oldest ones. */
  async #load(key: string): Promise<void> {
    using _ = await this.#tiles.load(key, async () => {
      const { vertices, bitmap } = await fetchTile(key);
      // If the image does not fit, `tidy` frees the mesh.
      return tidy(() => {
        const mesh = makeUnique(this.#budget, vertices, { usage: BufferUsage.VERTEX });
        const image = makeTexture(this.#pool, describeImage(TILE, TILE), { uninitialized: true });
        copy(bitmap, texels(this.#device, image));
        return { mesh, image };
      });
    });
    this.#scene.invalidate();
  }

  #apply(
    encoder: GPUCommandEncoder,
    effect: Float32Array,
    from: Tile['image'],
    to: GPUTextureView,
  ) {
    const pass = beginPass(encoder, to);
    pass.setPipeline(this.#pipelines.effect);
    pass.setBindGroup(0, bindGroup(this.#device, this.#pipelines.effect, [effect, from]));
    pass.draw(3);
    pass.end();
  }

  #figures() {
    const { liveBytes, heldBytes: held } = this.#budget.stats;
    const idle = this.#pool.stats.reservedBytes - this.#pool.stats.liveBytes;
    const { entries, evictions } = this.#tiles.stats;
    const loading = this.#inView.filter((key) => !this.#tiles.has(key)).length;
    return { bytes: { used: liveBytes - held - idle, held, idle }, entries, evictions, loading };
  }
}

function describeImage(width: number, height: number): GPUTextureDescriptor {
  const { RENDER_ATTACHMENT, TEXTURE_BINDING, COPY_DST } = GPUTextureUsage;
  const usage = RENDER_ATTACHMENT | TEXTURE_BINDING | COPY_DST;
  return { size: [width, height], format: FORMAT, usage };
}
