import { convert, copy, copyStream, DeviceVector, fill, makeUnique, swapRanges } from 'gpu-ptr';
import type { ExecutionPolicy } from 'gpu-ptr';
import { bytesOf, repeated } from '../../support/bytes.js';
import { readBuffer } from './raw.js';
import { GUARD, noise, type Scene } from './scene.js';

export interface Operation {
  /** The sides whose alignment matters to it. */
  readonly sides: readonly ('source' | 'destination')[];
  /** False if it waits for its own result, so that a policy has no say in it. */
  readonly takesPolicy?: false;
  /** Sets up its memory and the oracles' results, and gives the call to the library. */
  prepare(scene: Scene): (policy: ExecutionPolicy | undefined) => unknown;
}

const BOTH = ['source', 'destination'] as const;

/** A divisor of `length`, or 1 if it has none that is at least `least` and at most `most`. */
function divisorOf(length: number, least: number, most: number) {
  for (let divisor = most; divisor >= least; divisor--) if (length % divisor === 0) return divisor;
  return 1;
}

/** Rows that have the case's length together, or the next length with the same tail that allows rows. */
function rowsOf({ where }: Scene) {
  for (let { length } = where; ; length += 16) {
    const root = Math.floor(Math.sqrt(length));
    const height = divisorOf(length, Math.ceil(root / 1.5), root);
    if (height > 1) return { length, width: length / height, height };
  }
}

function unpack(bytes: Uint8Array, rows: Uint8Array[]) {
  rows.forEach((row, at) => row.set(bytes.subarray(at * row.length, (at + 1) * row.length)));
}

function pack(rows: Uint8Array[], bytes: Uint8Array) {
  rows.forEach((row, at) => bytes.set(row, at * row.length));
}

/** Rows with a gap of 3 bytes, which puts each at another alignment. */
function pitched(scene: Scene, role: 'source' | 'destination') {
  const { length, width, height } = rowsOf(scene);
  const rowStride = width + 3;
  const { pointer, bytes } = scene.range(role, { length: (height - 1) * rowStride + width });
  const rows = Array.from({ length: height }, (_, at) =>
    bytes.subarray(at * rowStride, at * rowStride + width),
  );
  return { pointer: pointer.pitched({ width, height, rowStride }), rows, length };
}

function copying(options = {}): Operation {
  return {
    sides: BOTH,
    prepare(scene) {
      const [from, to] = [scene.range('source', options), scene.range('destination', options)];
      to.bytes.set(from.bytes);
      return (policy) => copy(from.pointer, to.pointer, policy);
    },
  };
}

/** The second range starts a vector or two after the first, and is the source or the destination. */
function overlapping(isForwards: boolean): Operation {
  return {
    sides: BOTH,
    prepare(scene) {
      const { source, destination, length } = scene.where;
      const shift = 16 + (destination % 16);
      const { pointer, bytes } = scene.range('source', { length: length + shift, start: source });
      const [from, to] = isForwards ? [0, shift] : [shift, 0];
      bytes.copyWithin(to, from, from + length);
      return (policy) => copy(pointer.subarray(from, from + length), pointer.add(to), policy);
    },
  };
}

/** The case's length counts the bytes of the wider side, whose start is rounded down to an element. */
function converting(From, To): Operation {
  return {
    sides: BOTH,
    prepare(scene) {
      const count = Math.ceil(
        scene.where.length / Math.max(From.BYTES_PER_ELEMENT, To.BYTES_PER_ELEMENT),
      );
      const [from, to] = BOTH.map((role, at) => {
        const size = [From, To][at].BYTES_PER_ELEMENT;
        const start = size * Math.floor(scene.where[role] / size);
        return scene.range(role, { length: count * size, start });
      });
      to.bytes.set(bytesOf(new To(new From(from.bytes.buffer, from.bytes.byteOffset, count))));
      return (policy) => convert(from.pointer.cast(From), to.pointer.cast(To) as any, policy);
    },
  };
}

export const OPERATIONS: Record<string, Operation> = {
  'an upload': {
    sides: BOTH,
    prepare(scene) {
      const to = scene.range('destination');
      const skipped = scene.where.source % 16;
      const data = noise('source', skipped + to.bytes.length).subarray(skipped);
      to.bytes.set(data);
      return (policy) => copy(data, to.pointer, policy);
    },
  },

  'an owner made from host data': {
    sides: [],
    prepare(scene) {
      const { device, where } = scene;
      const data = noise('source', where.length);
      return (policy) => {
        const owner = scene.own(makeUnique(device, data, { policy }));
        scene.expect(data, () => readBuffer(device, owner.buffer, 0, data.length), 'the owner');
      };
    },
  },

  'a copy': copying(),
  'a copy between buffers that no kernel can bind': copying({ bindable: false }),
  'an overlapping copy forwards': overlapping(true),
  'an overlapping copy backwards': overlapping(false),

  'a copy out of rows': {
    sides: BOTH,
    prepare(scene) {
      const { pointer, rows, length } = pitched(scene, 'source');
      const to = scene.range('destination', { length });
      pack(rows, to.bytes);
      return (policy) => copy(pointer, to.pointer, policy);
    },
  },

  'a copy into rows': {
    sides: BOTH,
    prepare(scene) {
      const { pointer, rows, length } = pitched(scene, 'destination');
      const from = scene.range('source', { length });
      unpack(from.bytes, rows);
      return (policy) => copy(from.pointer, pointer, policy);
    },
  },

  'a copy into every other byte': {
    sides: BOTH,
    prepare(scene) {
      const from = scene.range('source');
      const { pointer, bytes } = scene.range('destination', { length: 2 * from.bytes.length - 1 });
      for (let at = 0; at < from.bytes.length; at++) bytes[2 * at] = from.bytes[at];
      return (policy) => copy(from.pointer, pointer.strided(2), policy);
    },
  },

  'a fill': {
    sides: ['destination'],
    prepare(scene) {
      const to = scene.range('destination');
      const [value] = noise('source', 1);
      to.bytes.fill(value);
      return (policy) => fill(to.pointer, value, policy);
    },
  },

  'a fill with a pattern': {
    sides: ['destination'],
    prepare(scene) {
      const { length } = scene.where;
      const to = scene.range('destination');
      const period = divisorOf(length, 2, 4 + 16 * (scene.where.destination % 4));
      const pattern = noise('source', period > 1 ? period : length);
      to.bytes.set(repeated(pattern, length));
      return (policy) => fill(to.pointer, pattern, policy);
    },
  },

  'a conversion to wider elements': converting(Int8Array, Float32Array),
  'a conversion to narrower elements': converting(Uint16Array, Uint8Array),

  swapRanges: {
    sides: BOTH,
    prepare(scene) {
      const [a, b] = [scene.range('source'), scene.range('destination')];
      const saved = a.bytes.slice();
      a.bytes.set(b.bytes);
      b.bytes.set(saved);
      return (policy) => swapRanges(a.pointer, b.pointer, policy);
    },
  },

  "a vector's move": {
    sides: ['source'],
    prepare(scene) {
      const { device, where } = scene;
      const vector = scene.own(new DeviceVector(device, Uint8Array, { capacity: where.length }));
      vector.resize(where.length);
      const added = scene.range('source', { length: 5 });
      const bytes = noise('source', where.length + 5);
      device.queue.writeBuffer(vector.buffer, 0, bytes, 0, 4 * Math.ceil(where.length / 4));
      bytes.set(added.bytes, where.length);
      scene.expect(bytes, () => readBuffer(device, vector.buffer, 0, bytes.length), 'the vector');
      return (policy) => vector.append(added.pointer, policy);
    },
  },

  'a read': {
    sides: BOTH,
    takesPolicy: false,
    prepare(scene) {
      const from = scene.range('source');
      const start = GUARD + (scene.where.destination % 16);
      const host = noise('destination', start + from.bytes.length + GUARD);
      const expected = host.slice();
      expected.set(from.bytes, start);
      scene.expect(expected, async () => host, 'the host array');
      return () => copy(from.pointer, host.subarray(start));
    },
  },

  copyStream: {
    sides: BOTH,
    takesPolicy: false,
    prepare(scene) {
      const to = scene.range('destination');
      const data = noise('source', to.bytes.length);
      to.bytes.set(data);
      const cut = 1 + (scene.where.source % 16);
      async function* chunks() {
        yield* [data.subarray(0, cut), data.subarray(cut, -1), data.subarray(-1)];
      }
      return () => copyStream(chunks(), to.pointer);
    },
  },

  'an upload to texels': {
    sides: [],
    prepare(scene) {
      const { length, width, height } = rowsOf(scene);
      const [data, to] = [noise('source', length), scene.box('destination', width, height)];
      unpack(data, to.rows);
      return (policy) => copy(data, to.view, policy);
    },
  },

  'a copy to texels': {
    sides: ['source'],
    prepare(scene) {
      const { length, width, height } = rowsOf(scene);
      const [from, to] = [
        scene.range('source', { length }),
        scene.box('destination', width, height),
      ];
      unpack(from.bytes, to.rows);
      return (policy) => copy(from.pointer, to.view, policy);
    },
  },

  'a copy from texels': {
    sides: ['destination'],
    prepare(scene) {
      const { length, width, height } = rowsOf(scene);
      const [from, to] = [
        scene.box('source', width, height),
        scene.range('destination', { length }),
      ];
      pack(from.rows, to.bytes);
      return (policy) => copy(from.view, to.pointer, policy);
    },
  },

  'a read of texels': {
    sides: [],
    takesPolicy: false,
    prepare(scene) {
      const { length, width, height } = rowsOf(scene);
      const [from, expected] = [scene.box('source', width, height), new Uint8Array(length)];
      pack(from.rows, expected);
      return () => scene.expect(expected, () => from.view.read(), 'the texels');
    },
  },
};
