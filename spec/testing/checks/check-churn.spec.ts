import { attach, bindGroup, copy, dispatch, makeUnique, PoolResource } from 'gpu-ptr';
import { checkChurn, sanitize } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { adder, pixelRow } from '../../support/drawing.js';
import { enginesDevice, groupOf, marked, rawBuffer, rawTexture } from '../findings.js';

const churnOf = (step, options?) => checkChurn(step, options).then(() => [], marked);

test('a bind group that every frame makes is found with its line, and a kept one is not', async () => {
  using row = pixelRow(device);
  const entries = [{ binding: 0, resource: { buffer: rawBuffer(), size: 4 } }];
  const descriptor = { label: 'material', layout: row.layout, entries };
  const make = () => device.createBindGroup(descriptor); // makes
  let kept;
  expect(await churnOf(() => row.frame((pass) => row.draw(pass, 0, (kept ??= make()))))).toEqual(
    [],
  );
  const error = await checkChurn(() => row.frame((pass) => row.draw(pass, 0, make()))).catch(
    (is) => is,
  );
  expect(error).toEqual(
    failure(
      'churn',
      /8 objects in 8 runs.*the bind group "material" is made again and again\n +made at/s,
    ),
  );
  expect(marked(error)).toEqual([
    { kind: 'churn', resource: 'bind group', label: 'material', count: 8, made: 'makes' },
  ]);
});

test('every kind of lasting object counts, and encoders do not', async () => {
  const texture = rawTexture('atlas');
  const step = async () => {
    rawBuffer();
    rawTexture();
    texture.createView();
    device.createSampler();
    device.createQuerySet({ type: 'occlusion', count: 1 }).destroy();
    device.createRenderBundleEncoder({ colorFormats: ['r8unorm'] }).finish();
    device.createCommandEncoder().beginComputePass().end();
    const module = device.createShaderModule({ code: '@compute @workgroup_size(1) fn main() {}' });
    await device.createComputePipelineAsync({ layout: 'auto', compute: { module } });
  };
  const findings = await churnOf(step, { warmUp: 0, runs: 1 });
  expect(findings.map(({ resource, label }) => resource + label)).toEqual([
    'buffer',
    'texture',
    'viewatlas',
    'sampler',
    'query set',
    'render bundle',
    'shader',
    'pipeline',
  ]);
});

test.each([
  [[0, 1], 0],
  [[2, 3, 4, 5], 0],
  [[9], 0],
  [[5, 6], 1],
])('what runs %j make is churn only if both rounds have some', async (runs, found) => {
  let run = 0;
  expect(await churnOf(() => runs.includes(run++) && device.createSampler())).toHaveLength(found);
});

test('a device whose methods the program wrapped earlier is still seen, and counted once', async () => {
  using other = await enginesDevice();
  other.createSampler = other.createSampler.bind(other);
  other.createBuffer = (descriptor) => GPUDevice.prototype.createBuffer.call(other, descriptor);
  const step = () => [other.createCommandEncoder(), other.createSampler(), rawBuffer('', 4, other)];
  expect(await churnOf(step)).toMatchObject([
    { resource: 'sampler', count: 8 },
    { resource: 'buffer', count: 8 },
  ]);
});

test('ignore and device leave findings out', async () => {
  using other = await enginesDevice();
  const step = () => [device.createSampler({ label: 'a' }), other.createSampler({ label: 'b' })];
  expect(await churnOf(step, { ignore: ['a'] })).toMatchObject([{ label: 'b' }]);
  expect(await churnOf(step, { device })).toMatchObject([{ label: 'a' }]);
});

test("the library's temporaries churn from the device and not from a pool, even inside sanitize", async () => {
  using pool = new PoolResource(device);
  using _attachment = attach(device);
  using row = pixelRow(device);
  const { pipeline } = adder(device);
  const stepFrom = (source) => async () => {
    using sum = makeUnique(source, Uint32Array, 1, { label: 'sum' }); // makes
    copy(Uint32Array.of(1), sum);
    dispatch(device, pipeline, [Uint32Array.of(2), sum], 1);
    row.frame((pass) => row.draw(pass, 0, bindGroup(device, row.layout, [Uint32Array.of(3)])));
    await sum.read();
  };
  expect(await sanitize(() => churnOf(stepFrom(pool)))).toEqual([]);
  expect(await churnOf(stepFrom(device))).toContainEqual(
    expect.objectContaining({ resource: 'buffer', label: 'sum', count: 8, made: 'makes' }),
  );
});

test("a step's error is the rejection", () =>
  expect(checkChurn(() => groupOf(JSON.parse('')))).rejects.toThrow('JSON'));
