// Whose raw resources count, and on which devices.
import { compileFunction } from 'node:vm';
import { BufferUsage, makeUnique } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { checkAllocationFailures, checkLeaks, trackMemory } from 'gpu-ptr/testing';
import { node } from '../../support/child.js';
import { device, failure } from '../../support/device.js';
import { leak } from '../litter.js';

const own = (label: string, on: GPUDevice = device) =>
  leak(on.createBuffer({ label, size: 4, usage: BufferUsage.VERTEX }));
const makeInPackage = compileFunction(
  'return device.createBuffer({ label, size: 4, usage: 32 })',
  ['device', 'label'],
  { filename: '/app/node_modules/engine/index.js' },
);
const engines = (label: string, on: GPUDevice = device) => leak(makeInPackage(on, label));
const labelsOf = (check: Promise<unknown>) =>
  check.then(
    () => [],
    ({ leaks }) => leaks.map(({ label }) => label),
  );

test.each<[string, () => object, string[]]>([
  ['no options', () => ({}), ['own', 'own elsewhere']],
  ['a device', () => ({ device }), ['own', 'engine']],
  [
    'all devices',
    () => ({ device: 'all' }),
    ['own', 'engine', 'own elsewhere', 'engine elsewhere'],
  ],
  ['raw: false', () => ({ raw: false }), []],
  ['raw: false and a device', () => ({ raw: false, device }), []],
])('with %s, checkLeaks counts just what it should', async (_, options, counted) => {
  using other = await openDevice();
  const body = () => [
    [own('own'), engines('engine')],
    [own('own elsewhere', other), engines('engine elsewhere', other)],
  ];
  expect(await labelsOf(checkLeaks(body, options()))).toEqual(counted);
});

test("by default, trackers and checkAllocationFailures count the program's own too", async () => {
  using tracker = trackMemory();
  const body = () => [own('own'), engines('engine')];
  expect(await labelsOf(checkAllocationFailures(body))).toEqual(['own']);
  expect([tracker.live().length, tracker.liveBytes]).toEqual([1, 4]);
});

test('a check during which WebGPU is loaded fails, unless it was told of the device', () => {
  const outcome = (body: string) =>
    node([
      '-e',
      `require('gpu-ptr/testing').checkLeaks(${body}).catch((it) => console.log(it.code))`,
    ]).stdout;
  expect(outcome("() => import('webgpu')")).toBe('usage\n');
  const open = "(await require('gpu-ptr/node').openDevice())";
  expect(outcome(`async () => ${open}.createBuffer({ size: 4, usage: 8 })`)).toBe('leak\n');
});

test('a buffer that an owner released counts by default', async () => {
  const body = () => leak(makeUnique(device, Uint8Array, 4, { label: 'released' }).release());
  expect(await labelsOf(checkLeaks(body))).toEqual(['released']);
});

test("a runner's spy does not make the program's call a package's", async () => {
  using other = await openDevice();
  const body = () => {
    jest.spyOn(other, 'createBuffer');
    return [own('own', other), engines('engine', other)];
  };
  expect(await labelsOf(checkLeaks(body))).toEqual(['own']);
});

test('a resource with a destroy() of its own is followed through that', async () => {
  using other = await openDevice();
  const createBuffer = other.createBuffer.bind(other);
  const destroy = jest.fn();
  other.createBuffer = (descriptor) => {
    const buffer = leak(createBuffer(descriptor));
    const { label, size, usage, getMappedRange } = buffer;
    buffer.destroy();
    return { label, size, usage, getMappedRange, destroy } as never;
  };
  await checkLeaks(() => own('freed', other).destroy());
  expect(destroy).toHaveBeenCalledTimes(1);
  await expect(checkLeaks(() => own('kept', other))).rejects.toEqual(failure('leak', '"kept"'));
});
