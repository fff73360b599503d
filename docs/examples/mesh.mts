// A class that owns several buffers, and whose constructor can throw half-way.
import { BufferUsage, defaultDeviceDelete, makeUnique, type DevicePtr } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { checkAllocationFailures } from 'gpu-ptr/testing';
// Node 20 and 22 need this for DisposableStack. Node 24 has its own.
import 'disposablestack/auto';

class Mesh implements Disposable {
  readonly positions: DevicePtr<Float32Array>;
  readonly texture: GPUTexture;
  readonly indices: DevicePtr<Uint16Array>;
  readonly #owned: DisposableStack;

  constructor(device: GPUDevice, positions: Float32Array, indices: Uint16Array) {
    // If a line throws, the stack frees what the lines before it made.
    using stack = new DisposableStack();
    this.positions = stack.use(makeUnique(device, positions, { usage: BufferUsage.VERTEX }));
    const texture = device.createTexture({ size: [8, 8], format: 'rgba8unorm', usage: 4 });
    this.texture = stack.adopt(texture, defaultDeviceDelete);
    this.indices = stack.use(makeUnique(device, indices, { usage: BufferUsage.INDEX }));
    this.#owned = stack.move();
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }
}

using device = await openDevice();
const build = async () => {
  using mesh = new Mesh(device, new Float32Array(9), Uint16Array.of(0, 1, 2));
  console.log('Built a mesh with the indices', (await mesh.indices.read()).join());
};
const failures = await checkAllocationFailures(build, { device });
console.log(`Each of its ${failures} allocations was made to fail, and nothing leaked.`);
