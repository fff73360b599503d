import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as core from 'gpu-ptr';
import { root } from './support/child.js';
import { device, valuesOf, words } from './support/device.js';

const report = readFileSync(join(root, 'docs/api/reports/core.api.md'), 'utf8');

/** The members that the report of the public surface gives a class and its bases. */
function publicMembers(name: string): string[] {
  const declared = new RegExp(`class ${name}\\b(.*)\\{\\n([^]*?)^\\}`, 'm').exec(report);
  if (!declared) return name === 'Error' ? ['message', 'stack'] : [];
  const base = / extends (\w+)(?:<\w+>)? (?:implements|$)/.exec(declared[1])?.[1];
  const members = declared[2].matchAll(/^ {4}(?:(?:static|readonly|get|protected) )*(\w+)/gm);
  return [...[...members].map(([, member]) => member), ...(base ? publicMembers(base) : [])];
}

function namesIn(value: object, stop: unknown[]): string[] {
  if (stop.includes(value)) return [];
  return [...Object.getOwnPropertyNames(value), ...namesIn(Object.getPrototypeOf(value), stop)];
}

test('no exported class has a member with a name that is not public', () => {
  using unique = words(1);
  using shared = core.makeShared(device, Uint8Array, 4);
  using vector = new core.DeviceVector(device, Uint8Array);
  using handle = core.UniqueHandle.adopt(device, { destroy() {} });
  using sharedHandle = core.SharedHandle.adopt(device, { destroy() {} });
  using budget = new core.LimitResource(device, { maxBytes: 0 });
  using cache = new core.DeviceCache(budget);
  using bundle = new core.CachedBundle(device, { colorFormats: [] }, () => {});
  const instances = [
    ...[cache, bundle],
    ...[vector, handle, sharedHandle, sharedHandle.weak()],
    ...[unique, shared, shared.weak(), unique.view(), unique.at(0)],
    ...[new core.Batch(device), new core.DeviceAllocator(device, Uint8Array)],
    ...[core.DeviceResource, core.PoolResource, core.ArenaResource].map((R) => new R(device)),
    ...[new core.LimitResource(device, { maxBytes: 0 }), new core.GpuPtrError('usage', '')],
    ...[core.deviceSystem, core.selectSystem([], unique)],
  ];
  const classes = Object.values<any>(core).filter((value) => /^class/.test(String(value)));
  expect(classes.filter((Class) => !instances.some((each) => each instanceof Class))).toEqual([]);
  for (const instance of instances) {
    const Class = instance.constructor;
    const names = [
      ...namesIn(instance, [Object.prototype, Error.prototype]),
      ...namesIn(Class, [Function.prototype, Error]),
    ];
    // Index 0 is there to refuse whatever takes a pointer for an array.
    const allowed = [
      'constructor',
      'prototype',
      'length',
      'name',
      '0',
      ...publicMembers(Class.name),
    ];
    expect([Class.name, names.filter((name) => !allowed.includes(name))]).toEqual([Class.name, []]);
  }
});

test("a subclass's own members change nothing", async () => {
  class Frame extends core.Batch {
    timeline = null;
    run() {}
    end() {}
  }
  class Pool extends core.PoolResource {
    zeroed = true;
    take() {}
  }
  using pool = new Pool(device);
  core.makeUnique(pool, Uint32Array.of(5, 5)).dispose();
  using owner = core.makeUnique(pool, Uint32Array, 2);
  {
    using frame = new Frame(device);
    core.fill(owner.add(1), 7, frame);
  }
  expect(await valuesOf(owner)).toEqual([0, 7]);
});
