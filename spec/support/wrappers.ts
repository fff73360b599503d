// Each of these wraps a real device, to count its calls, shrink its limits or inject a fault.

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** Wraps a method until the result is disposed. `wrapper` gets the original first. */
export function wrap(target, name, wrapper): Disposable {
  const before = Object.getOwnPropertyDescriptor(target, name);
  const original = target[name].bind(target);
  target[name] = (...args) => wrapper(original, ...args);
  return {
    [Symbol.dispose]() {
      if (before) Object.defineProperty(target, name, before);
      else delete target[name];
    },
  };
}

function together(...wrappers: Disposable[]): Disposable {
  return { [Symbol.dispose]: () => wrappers.forEach((wrapper) => wrapper[Symbol.dispose]()) };
}

/** Logs calls by name: the device's, and those of its queue, encoders, passes and new buffers. */
export function spyOn(device: GPUDevice) {
  const log: string[] = [];
  const live = new Map<object, GPUBufferDescriptor>();
  const logged = (target, name, after = (result, ...args) => void [result, args]) =>
    wrap(target, name, (original, ...args) => {
      log.push(name);
      const result = original(...args);
      after(result, ...args);
      return result;
    });
  return {
    log,
    count: (name: string) => log.filter((entry) => entry === name).length,
    /** The bytes of the buffers that were made meanwhile and are not destroyed. */
    liveBytes: (label?: string) =>
      [...live.values()]
        .filter((descriptor) => label === undefined || descriptor.label === label)
        .reduce((sum, { size }) => sum + size, 0),
    ...together(
      logged(device.queue, 'submit'),
      logged(device.queue, 'writeBuffer'),
      logged(device, 'createBindGroup'),
      logged(device, 'createComputePipeline'),
      logged(device, 'createBuffer', (buffer, descriptor) => {
        live.set(buffer, descriptor);
        logged(buffer, 'destroy', () => void live.delete(buffer));
      }),
      logged(device, 'createCommandEncoder', (encoder) => {
        logged(encoder, 'copyBufferToBuffer');
        logged(encoder, 'clearBuffer');
        logged(encoder, 'beginComputePass', (pass) => {
          for (const name of ['setPipeline', 'dispatchWorkgroups']) logged(pass, name);
        });
      }),
    ),
  };
}

export const TINY_LIMITS = {
  maxStorageBufferBindingSize: 1024,
  maxComputeWorkgroupsPerDimension: 3,
  maxComputeInvocationsPerWorkgroup: 8,
};

export const NO_IMMEDIATES = { maxImmediateSize: 0 };

/** Makes a new device claim lower limits, and throw where a call goes past them. */
export function shrink<T extends GPUDevice>(device: T, lower: Record<string, number>): T {
  const limits: Record<string, number> = {};
  for (const name in device.limits) limits[name] = lower[name] ?? device.limits[name];
  Object.defineProperty(device, 'limits', { value: limits });
  const within = (name, value) => {
    if (value > limits[name]) throw new Error(`${value} is past ${name}`);
  };
  wrap(device, 'createBuffer', (original, descriptor) => {
    within('maxBufferSize', descriptor.size);
    return original(descriptor);
  });
  wrap(device, 'createBindGroup', (original, descriptor) => {
    for (const { resource } of descriptor.entries) {
      // A binding with no size reaches to the end of its buffer.
      const size = resource.size ?? resource.buffer.size - (resource.offset ?? 0);
      within('maxStorageBufferBindingSize', size);
    }
    return original(descriptor);
  });
  wrap(device, 'createPipelineLayout', (original, descriptor) => {
    within('maxImmediateSize', descriptor.immediateSize);
    return original(descriptor);
  });
  wrap(device, 'createCommandEncoder', (original) => {
    const encoder = original();
    wrap(encoder, 'beginComputePass', (begin) => {
      const pass = begin();
      wrap(pass, 'dispatchWorkgroups', (dispatch, ...counts) => {
        within('maxComputeWorkgroupsPerDimension', Math.max(...counts));
        dispatch(...counts);
      });
      return pass;
    });
    return encoder;
  });
  return device;
}

/**
 * Fails the allocations that `doomed` picks as WebGPU does: with a buffer that looks normal and is
 * invalid, and an error in the innermost out-of-memory scope. One that is mapped at creation throws
 * instead, unless the host `canMap` it.
 */
export function injectOutOfMemory(
  device,
  doomed: (descriptor: GPUBufferDescriptor) => boolean,
  { canMap = false } = {},
) {
  const scopes: { filter: string; error?: object }[] = [];
  return together(
    wrap(device, 'pushErrorScope', (push, filter) => {
      scopes.push({ filter });
      push(filter);
    }),
    wrap(device, 'popErrorScope', (pop) => {
      const { error } = scopes.pop();
      return pop().then((real) => error ?? real);
    }),
    wrap(device, 'createBuffer', (create, descriptor) => {
      if (!doomed(descriptor)) return create(descriptor);
      if (descriptor.mappedAtCreation && !canMap) throw new RangeError('Injected: cannot map');
      const scope = scopes.findLast(({ filter }) => filter === 'out-of-memory');
      scope.error ??= { message: 'Injected: out of memory' };
      device.pushErrorScope('validation');
      const invalid = create({ ...descriptor, usage: descriptor.usage | 3 });
      void device.popErrorScope();
      return invalid;
    }),
  );
}
