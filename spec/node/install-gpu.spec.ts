// No device is opened for the whole file, since that would define WebGPU's globals for good.
import { makeUnique } from 'gpu-ptr';
import { installGpu, openDevice } from 'gpu-ptr/node';
import { Check } from '../../lib/testing/tracker/check.js';
import { assertNoLeaks } from '../../lib/testing/report/leak-error.js';

const requestDevice = async (descriptor?) =>
  (await navigator.gpu.requestAdapter()).requestDevice(descriptor);

const globalsNow = () => ({
  names: Object.getOwnPropertyNames(globalThis).sort(),
  gpu: globalThis.navigator?.gpu,
});

test('it defines navigator.gpu and the globals, and disposing restores them', async () => {
  const before = globalsNow();
  {
    using gpu = await installGpu();
    expect(navigator.gpu).toBe(gpu);
    expect(gpu).toBeInstanceOf(GPU);
    expect(navigator.userAgent).toMatch(/^Node\.js\/\d+$/);
    expect(gpu.getPreferredCanvasFormat()).toMatch(/^(rgba|bgra)8unorm$/);
    expect(gpu.wgslLanguageFeatures.has('pointer_composite_access')).toBe(true);
    const device = await requestDevice({ label: 'an engine' });
    expect([device instanceof GPUDevice, device.label]).toEqual([true, 'an engine']);
    using numbers = makeUnique(device, Uint8Array.of(1, 2, 3));
    expect([...(await numbers.read())]).toEqual([1, 2, 3]);
  }
  expect(globalsNow()).toEqual(before);
});

test('installations may end in any order', async () => {
  const before = globalsNow();
  const [first, second, third] = [await installGpu(), await installGpu(), await installGpu()];
  first.dispose();
  expect(navigator.gpu).toBe(third);
  third.dispose();
  third.dispose();
  expect(navigator.gpu).toBe(second);
  expect(GPUMapMode.READ).toBe(1);
  second.dispose();
  expect(globalsNow()).toEqual(before);
});

test('a navigator that exists keeps its members, and gets its own gpu back', async () => {
  const original = Object.getOwnPropertyDescriptor(globalThis, 'navigator');
  const theirs = { userAgent: 'theirs', gpu: 'a mock' };
  Object.defineProperty(globalThis, 'navigator', { get: () => theirs, configurable: true });
  try {
    const gpu = await installGpu();
    expect([navigator === (theirs as unknown), navigator.gpu === gpu]).toEqual([true, true]);
    gpu.dispose();
    expect(navigator).toEqual({ userAgent: 'theirs', gpu: 'a mock' });
  } finally {
    if (original) Object.defineProperty(globalThis, 'navigator', original);
    else Reflect.deleteProperty(globalThis, 'navigator');
  }
});

test("its options take the place of the engine's", async () => {
  using gpu = await installGpu({ featureLevel: 'core' });
  const adapter = await gpu.requestAdapter({ featureLevel: 'compatibility' });
  expect((await adapter.requestDevice()).features.has('core-features-and-limits')).toBe(true);
});

test('bad options reject, and define nothing', async () => {
  const before = globalsNow();
  for (const options of [null, { powerPreference: Symbol() }, { powerPreference: 'most' }]) {
    await expect(installGpu(options as never)).rejects.toMatchObject({ name: 'GpuPtrError' });
  }
  expect(globalsNow()).toEqual(before);
});

test('a getter that throws is an ordinary error, where Dawn alone would abort', async () => {
  using gpu = await installGpu();
  const throwing = (name) =>
    Object.defineProperty({}, name, {
      enumerable: true,
      get() {
        throw new Error('from a getter');
      },
    }) as never;
  await expect(gpu.requestAdapter(throwing('powerPreference'))).rejects.toThrow('from a getter');
  const requiredLimits = throwing('maxBufferSize');
  await expect(requestDevice({ requiredLimits })).rejects.toThrow('from a getter');
  const device = await requestDevice();
  expect(() => device.createBuffer(throwing('size'))).toThrow('from a getter');
});

test('leak checks watch its devices, whether they start before or after the request', async () => {
  using _gpu = await installGpu();
  const early = await requestDevice();
  const check = new Check({});
  const buffers = Object.entries({ early, late: await requestDevice() }).map(([label, device]) =>
    device.createBuffer({ label, size: 16, usage: GPUBufferUsage.STORAGE }),
  );
  check.end();
  expect(() => assertNoLeaks(check.ledger)).toThrow(/early[^]*late|late[^]*early/);
  for (const buffer of buffers) buffer.destroy();
});

test('tfjs finds it, and computes on it', async () => {
  using _gpu = await installGpu();
  const tf = require('@tensorflow/tfjs-core');
  require('@tensorflow/tfjs-backend-webgpu');
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  expect(await tf.setBackend('webgpu')).toBe(true);
  const { device } = tf.backend();
  expect(device).toBeInstanceOf(GPUDevice);
  expect([...(await tf.add([1, 2], [10, 20]).data())]).toEqual([11, 22]);
  tf.removeBackend('webgpu');
  device.destroy();
});

test("the globals that openDevice defined outlast an installation's end", async () => {
  const gpu = await installGpu();
  using device = await openDevice();
  gpu.dispose();
  expect(device).toBeInstanceOf(GPUDevice);
  expect(globalThis.navigator?.gpu).toBeUndefined();
});
