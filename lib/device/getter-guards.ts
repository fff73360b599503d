// A pointer can stand in for a WebGPU dictionary, such as a buffer binding, and its getters throw if it
// cannot be used. Dawn in Node aborts the process when a getter throws while it reads a dictionary. So
// these wrappers read the getters first, where the error is an ordinary one.

import type { Method } from './patch.js';

type Dictionary = Record<string, unknown> | null | undefined;

/** Guards a method whose argument at `index` has any of these members. */
export function readingFirst(index: number, ...names: string[]): (original: Method) => Method {
  return (original) =>
    function (...args) {
      for (const name of names) void (args[index] as Dictionary)?.[name];
      return original.apply(this, args);
    };
}

function guardCreateBindGroup(original: Method): Method {
  return function (descriptor: Dictionary) {
    const given = descriptor?.entries as Iterable<Dictionary> | undefined;
    if (!given?.[Symbol.iterator]) return original.call(this, descriptor as never);
    // Any other iterable might be one that can be read only once.
    const entries = Array.isArray(given) ? (given as Dictionary[]) : [...given];
    for (const entry of entries) {
      const resource = entry?.resource as Dictionary;
      if (resource?.buffer) void [resource.offset, resource.size];
    }
    const { label, layout } = descriptor!;
    return original.call(
      this,
      (entries === given ? descriptor : { label, layout, entries }) as never,
    );
  };
}

/** For each of WebGPU's classes, the methods that can be given a pointer, with their guards. */
export const GUARDS = {
  GPUDevice: { createBindGroup: guardCreateBindGroup },
  GPUQueue: { writeTexture: readingFirst(2, 'offset') },
  GPUCommandEncoder: {
    copyBufferToTexture: readingFirst(0, 'buffer', 'offset'),
    copyTextureToBuffer: readingFirst(1, 'buffer', 'offset'),
  },
};
