import fc from 'fast-check';
import { sanitize } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { adder, pixelRow } from '../../support/drawing.js';
import { submit } from '../../support/shaders.js';
import {
  enginesDevice,
  findingsOf,
  groupOf,
  marked,
  rawBuffer,
  rawTexture,
  secondCopy,
  unobserved,
} from '../findings.js';

const write = (buffer: GPUBuffer, value: number, offset = 0) =>
  device.queue.writeBuffer(buffer, offset, Uint32Array.of(value));

/** Runs `frame` with a row of pixels, a uniform buffer and a group that binds its first word. */
const inScene = (frame, options = {}) =>
  findingsOf(async () => {
    using row = pixelRow(device, options);
    const buffer = rawBuffer('color');
    await frame({ row, buffer, group: groupOf(row.layout, { buffer, size: 4 }) });
  });

test('two writes between draws are found with both lines and that of the draw', async () => {
  const findings = await inScene(async ({ row, buffer, group }) => {
    row.frame((pass) => {
      pass.setPipeline(row.pipeline);
      pass.setBindGroup(0, group);
      device.queue.writeBuffer(buffer, 0, Uint32Array.of(1)); // first
      pass.draw(1, 1, 0); // draws
      device.queue.writeBuffer(buffer, 0, Uint32Array.of(2)); // second
      pass.draw(1, 1, 1);
    });
    expect(await row.pixels(2)).toEqual([2, 2]);
  });
  expect(findings).toMatchObject([
    {
      kind: 'overwritten',
      label: 'color',
      count: 1,
      written: 'first',
      used: 'draws',
      overwritten: 'second',
    },
  ]);
});

test.each<[string, any]>([
  ['equal bytes', (put, draw) => [put(1), draw(), put(1), draw()]],
  ['a write that comes after its draw', (put, draw) => [draw(), put(2)]],
  ['two writes before the draw', (put, draw) => [put(1), put(2), draw()]],
  ['two writes after the draw', (put, draw) => [draw(), put(1), put(2)]],
  ['writes beside the binding', (put, draw) => [put(1, 4), draw(), put(2, 4), draw()]],
])('there is no finding for %s, frame after frame', async (_, steps) => {
  const findings = await inScene(({ row, buffer, group }) => {
    for (let frame = 0; frame < 30; frame += 10) {
      row.frame((pass) =>
        steps(
          (value, offset) => write(buffer, frame + value, offset),
          () => row.draw(pass, 0, group),
        ),
      );
    }
  });
  expect(findings).toEqual([]);
});

test('a write stays for its command while another encoder is submitted, unless that is dropped', async () => {
  const twice = (isSubmitted) =>
    inScene(({ row, buffer, group }) => {
      const encoder = device.createCommandEncoder();
      write(buffer, 1);
      row.pass(encoder, (pass) => row.draw(pass, 0, group));
      submit(device, (other) => other.clearBuffer(rawBuffer()));
      write(buffer, 2);
      if (isSubmitted) device.queue.submit([encoder.finish()]);
    });
  expect(await twice(true)).toMatchObject([{ kind: 'overwritten' }]);
  expect(await twice(false)).toEqual([]);
});

test.each(['pass', 'bundle'])(
  'in a %s, a dynamic offset says which slot a draw uses',
  async (where) => {
    const rewriting = (offset) =>
      inScene(
        ({ row, buffer, group }) =>
          row.frame((pass) => {
            device.queue.writeBuffer(buffer, 0, new Uint8Array(1024));
            const draw = (encoder) => row.draw(encoder, 0, group, [256]);
            if (where === 'pass') draw(pass);
            else pass.executeBundles([row.bundle(draw)]);
            write(buffer, 1, offset);
          }),
        { hasDynamicOffset: true },
      );
    expect([await rewriting(0), await rewriting(260), await rewriting(512)]).toEqual([[], [], []]);
    expect(await rewriting(256)).toMatchObject([{ kind: 'overwritten' }]);
  },
);

test('of random frames, just those are reported in which a copy does not get the write made for it', async () => {
  const range = { at: fc.nat(3), length: fc.integer({ min: 1, max: 3 }) };
  const step = fc.record({
    ...range,
    is: fc.constantFrom('write', 'write', 'copy', 'submit'),
    value: fc.nat(2),
  });
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 12, size: 'max' }),
    async (steps) => {
      let isWrong = false;
      const findings = await findingsOf(() => {
        const [source, sink] = [rawBuffer(), rawBuffer()];
        let [encoder, written, wanted] = [device.createCommandEncoder(), [], []];
        for (const { is, at, length, value } of [
          ...steps,
          { is: 'submit', at: 0, length: 0, value: 0 },
        ]) {
          const words = Array.from({ length }, (_, index) => at + index);
          if (is === 'write') {
            device.queue.writeBuffer(
              source,
              4 * at,
              new Uint32Array(length + 2).fill(value),
              1,
              length,
            );
            isWrong ||= words.some((word) => wanted[word] !== undefined && wanted[word] !== value);
            for (const word of words) written[word] = value;
          } else if (is === 'copy') {
            encoder.copyBufferToBuffer(source, 4 * at, sink, 0, 4 * length);
            for (const word of words) wanted[word] ??= written[word];
          } else {
            device.queue.submit([encoder.finish()]);
            [encoder, written, wanted] = [device.createCommandEncoder(), [], []];
          }
        }
      });
      expect(findings.length > 0).toBe(isWrong);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('texels count as bytes do, by the box that was written', async () => {
  const rewriting = (origin, value) =>
    findingsOf(() => {
      const texture = rawTexture('atlas');
      const put = (at, byte) =>
        device.queue.writeTexture(
          { texture, origin: at },
          new Uint8Array(300).fill(byte),
          { offset: 4, bytesPerRow: 256 },
          [2, 2],
        );
      submit(device, (encoder) => {
        put([0, 0], 1);
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, [4, 4]);
        put(origin, value);
      });
    });
  expect([await rewriting([2, 0], 2), await rewriting([1, 1], 1)]).toEqual([[], []]);
  expect(await rewriting([1, 0], 2)).toMatchObject([
    { resource: 'texture', label: 'atlas', count: 1 },
  ]);
});

test('writes too large to keep are compared by their digests', async () => {
  const bytes = new Uint8Array(40 << 20);
  const rewriting = (last) =>
    findingsOf(() => {
      const buffer = rawBuffer('weights', bytes.length);
      submit(device, (encoder) => {
        device.queue.writeBuffer(buffer, 0, bytes.fill(0, -1));
        encoder.copyBufferToBuffer(buffer, bytes.length - 4, rawBuffer(), 0, 4);
        device.queue.writeBuffer(buffer, 0, bytes.fill(last, -1));
      });
    });
  expect([(await rewriting(0)).length, (await rewriting(1)).length]).toEqual([0, 1]);
});

test('a bug that starts once the budget of stacks is spent gets them all when it repeats', async () => {
  const findings = await inScene(({ row, buffer, group }) => {
    const busy = rawBuffer('busy', 4 * 5000);
    for (let frame = 0; frame < 3; frame++) {
      for (let at = 0; at < 5000; at++) write(busy, 1, 4 * at);
      row.frame((pass) => {
        device.queue.writeBuffer(buffer, 0, Uint32Array.of(1)); // first
        row.draw(pass, 0, group);
        write(buffer, 2);
      });
    }
  });
  expect(findings).toMatchObject([{ count: 3, written: 'first', used: expect.anything() }]);
});

describe('where it cannot see what a command uses, it says so in place of passing', () => {
  beforeEach(unobserved);
  const unseen = failure('usage', /could not see what a command uses.*"color" was written twice/s);

  test('through a group that is older than the check, unless nothing is in doubt', async () => {
    using row = pixelRow(device);
    const buffer = rawBuffer('color');
    const group = groupOf(row.layout, { buffer, size: 4 });
    const frame = (...values) =>
      row.frame((pass) =>
        values.forEach((value) => (write(buffer, value), row.draw(pass, 0, group))),
      );
    await sanitize(() => [frame(1), frame(2, 2)]);
    await expect(sanitize(() => frame(1, 2))).rejects.toEqual(unseen);
    await sanitize(() => frame(1, 2), { ignore: ['color'] });
  });

  test('in an encoder that is older than the check', async () => {
    const [buffer, encoder] = [rawBuffer('color'), device.createCommandEncoder()];
    const body = () => {
      write(buffer, 1);
      encoder.copyBufferToBuffer(buffer, 0, rawBuffer(), 0, 4);
      write(buffer, 2);
      device.queue.submit([encoder.finish()]);
    };
    await expect(sanitize(body)).rejects.toEqual(unseen);
  });
});

test('on a device that it has never met, the first call may be the first write', async () => {
  using other = await enginesDevice();
  const [buffer, sink] = [rawBuffer('early', 4, other), rawBuffer('', 4, other)];
  const body = () => {
    other.queue.writeBuffer(buffer, 0, Uint32Array.of(1)); // first
    submit(other, (encoder) => {
      encoder.copyBufferToBuffer(buffer, 0, sink, 0, 4);
      other.queue.writeBuffer(buffer, 0, Uint32Array.of(2));
    });
  };
  expect(await sanitize(body).catch(marked)).toMatchObject([{ label: 'early', written: 'first' }]);
});

describe.each([
  ["the checker's copy", () => require('gpu-ptr')],
  ['a copy of its own', secondCopy],
])('in a program that uses %s of the library', (_, load) => {
  let library: typeof import('gpu-ptr');
  beforeAll(() => (library = load()));
  const uniform = (source = device as any) =>
    library.makeUnique(source, Uint32Array, 1, { label: 'color', usage: 64 });

  test.each([true, false])(
    'a copy or a fill between draws is the same bug, attached or not (%s)',
    async (isAttached) => {
      const findings = await inScene(async ({ row }) => {
        using _attachment = isAttached ? library.attach(device) : null;
        using color = uniform();
        row.frame((pass) => {
          library.copy(Uint32Array.of(1), color); // copies
          row.draw(pass, 0, library.bindGroup(device, row.layout, [color]));
          library.fill(color, 1);
          row.draw(pass, 1, library.bindGroup(device, row.layout, [color]));
          library.fill(color, 2); // fills
        });
        row.frame((pass) => {
          library.copy(Uint32Array.of(3), color); // copies
          row.draw(pass, 0, library.bindGroup(device, row.layout, [color]));
          library.copy(Uint32Array.of(4), color); // again
        });
        expect(await row.pixels(2)).toEqual([4, 2]);
      });
      expect(findings).toMatchObject([
        { kind: 'overwritten', label: 'color', overwritten: 'fills' },
        { written: 'copies', overwritten: 'again' },
      ]);
    },
  );

  test('so is an upload between two dispatches that recordInto puts in one encoder', async () => {
    const findings = await findingsOf(() => {
      const { pipeline } = adder(device);
      using term = uniform();
      using sum = uniform();
      submit(device, (encoder) => {
        using policy = library.recordInto(device, encoder);
        for (const value of [1, 2]) {
          library.copy(Uint32Array.of(value), term);
          library.dispatch(device, pipeline, [term, sum], 1, policy); // dispatches
        }
      });
    });
    expect(findings).toMatchObject([{ kind: 'overwritten', count: 1, used: 'dispatches' }]);
  });

  test('so is an upload of texels', async () => {
    const findings = await findingsOf(() => {
      const texture = rawTexture('atlas');
      submit(device, (encoder) => {
        library.copy(new Uint8Array(64).fill(1), library.texels(device, texture));
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, [4, 4]);
        library.fill(library.texels(device, texture), Uint8Array.of(1, 1, 1, 1));
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, [4, 4]);
        library.fill(library.texels(device, texture), Uint8Array.of(1, 1, 1, 2)); // fills
      });
    });
    expect(findings).toMatchObject([{ label: 'atlas', count: 1, overwritten: 'fills' }]);
  });

  test('host bytes, recordInto, Batch.encode and a late upload to zeroed memory are all right', async () => {
    const findings = await inScene(async ({ row }) => {
      const { bindGroup, copy } = library;
      using pool = new library.PoolResource(device);
      using color = uniform(pool);
      const draw = (encoder, pixel, resource) =>
        row.pass(encoder, (pass) =>
          row.draw(pass, pixel, bindGroup(device, row.layout, [resource])),
        );
      submit(device, (encoder) => (draw(encoder, 0, color), copy(Uint32Array.of(9), color)));
      for (let frame = 0; frame < 3; frame++) {
        submit(device, (encoder) => {
          using policy = library.recordInto(device, encoder);
          for (const at of [1, 2]) draw(encoder, at, Uint32Array.of(at + frame));
          for (const at of [3, 4]) {
            copy(Uint32Array.of(at), color, policy);
            draw(encoder, at, color);
          }
        });
        using batch = new library.Batch(device);
        for (const at of [5, 6]) {
          copy(Uint32Array.of(at), color, batch);
          batch.encode((encoder) => draw(encoder, at, color));
        }
      }
      expect(await row.pixels(7)).toEqual([9, 3, 4, 3, 4, 5, 6]);
    });
    expect(findings).toEqual([]);
  });
});
