import fc from 'fast-check';
import { sanitize } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { adder, pixelRow } from '../../support/drawing.js';
import { submit } from '../../support/shaders.js';
import { leak } from '../litter.js';
import {
  ANY_USE,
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
  ['bytes that are put back', (put, draw) => [put(1), draw(), put(2), put(1), draw()]],
  [
    'a write between draws, once an earlier one has been used',
    (put, draw, frame) => [draw(), put(1), frame && draw()],
  ],
  ['a placeholder that is filled late', (put, draw, frame) => [frame || put(1), draw(), put(2)]],
  ['writes beside the binding', (put, draw) => [put(1, 4), draw(), put(2, 4), draw()]],
])('there is no finding for %s, frame after frame', async (_, steps) => {
  const findings = await inScene(({ row, buffer, group }) => {
    for (let frame = 0; frame < 30; frame += 10) {
      row.frame((pass) =>
        steps(
          (value, offset) => write(buffer, frame + value, offset),
          () => row.draw(pass, 0, group),
          frame,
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
      row.pass(encoder, (pass) => row.draw(pass, 1, group));
      if (isSubmitted) device.queue.submit([encoder.finish()]);
    });
  expect(await twice(true)).toMatchObject([{ kind: 'overwritten' }]);
  expect(await twice(false)).toEqual([]);
});

test('a write after each of two draws is found at once', async () => {
  const findings = await inScene(({ row, buffer, group }) =>
    row.frame((pass) =>
      [1, 2].map((value) => [row.draw(pass, value, group), write(buffer, value)]),
    ),
  );
  expect(findings).toMatchObject([{ kind: 'overwritten', count: 1 }]);
});

test('a write that is replaced after its only draw is found when that happens again', async () => {
  const findings = await inScene(({ row, buffer, group }) => {
    for (let frame = 0; frame < 3; frame++)
      row.frame((pass) => [write(buffer, 1), row.draw(pass, 0, group), write(buffer, 2)]);
  });
  expect(findings).toMatchObject([{ kind: 'overwritten', count: 2 }]);
});

test.each([
  ['all at the start', 4],
  ['one frame ahead', 2],
])('encoders that are recorded %s may each get a write before their submit', async (_, ahead) => {
  const findings = await inScene(async ({ row, buffer, group }) => {
    const encoders = [];
    const record = () => {
      const [encoder, pixel] = [device.createCommandEncoder(), encoders.length];
      row.pass(encoder, (pass) => row.draw(pass, pixel, group));
      encoders.push(encoder);
    };
    write(buffer, ahead === 2 ? 1 : 0);
    for (let at = 0; at < 4; at++) {
      if (at > 0) write(buffer, at + 1);
      while (encoders.length < Math.min(at + ahead, 4)) record();
      if (at === 0) write(buffer, 1);
      device.queue.submit([encoders[at].finish()]);
    }
    expect(await row.pixels(4)).toEqual([1, 2, 3, 4]);
  });
  expect(findings).toEqual([]);
});

test.each([
  ['a write before an unrelated submit', false],
  ['a mapping at creation', true],
])('%s is for the first draw too, unless it is only zeros', async (_, mappedAtCreation) => {
  const startingAt = (value) =>
    inScene(({ row }) => {
      const buffer = leak(device.createBuffer({ size: 4, usage: ANY_USE, mappedAtCreation }));
      if (mappedAtCreation) new Uint32Array(buffer.getMappedRange()).set([value]);
      void (mappedAtCreation ? buffer.unmap() : write(buffer, value)); // first
      expect(Object.hasOwn(buffer, 'unmap')).toBe(false);
      submit(device, () => {});
      const group = groupOf(row.layout, { buffer });
      row.frame((pass) => [row.draw(pass, 0, group), write(buffer, 2), row.draw(pass, 1, group)]);
    });
  expect(await startingAt(1)).toMatchObject([{ kind: 'overwritten', count: 1 }]);
  expect(await startingAt(0)).toEqual([]);
});

describe.each(['inside', 'before'])('with a pipeline that is made %s the check', (when) => {
  const pipelineOf = (stepMode) => {
    const code = `
      @vertex fn vertex(@location(0) x: u32) -> @builtin(position) vec4f { return vec4f(f32(x)); }
      @fragment fn fragment() -> @location(0) u32 { return 1; }`;
    const module = device.createShaderModule({ code });
    const attributes = [{ shaderLocation: 0, offset: 0, format: 'uint32' } as const];
    return device.createRenderPipeline({
      layout: 'auto',
      vertex: { module, buffers: [{ arrayStride: 4, stepMode, attributes }] },
      fragment: { module, targets: [{ format: 'r32uint' }] },
    });
  };
  beforeEach(unobserved);

  test('vertices that each frame replaces after their indexed draw are found', async () => {
    const older = when === 'before' && pipelineOf('vertex');
    const findings = await inScene(({ row, buffer }) => {
      for (let frame = 0; frame < 2; frame++) {
        write(buffer, 1);
        row.frame((pass) => {
          pass.setPipeline(older || pipelineOf('vertex'));
          pass.setVertexBuffer(0, buffer);
          pass.setIndexBuffer(rawBuffer(), 'uint32');
          pass.drawIndexed(3);
          write(buffer, 2);
        });
      }
    });
    expect(findings).toMatchObject([{ kind: 'overwritten', count: 1 }]);
  });

  test.each<[string, any, string?]>([
    ['firstVertex', (pass, at) => pass.draw(3, 1, at)],
    ['firstInstance', (pass, at) => pass.draw(3, 3, 0, at), 'instance'],
    ['firstIndex', (pass, at) => pass.drawIndexed(3, 1, at)],
    ['baseVertex', (pass, at) => pass.drawIndexed(3, 1, 0, at)],
    ['indirect arguments', (pass, at, args) => pass.drawIndirect(args, 16 * at)],
    ['indices that it appends', (pass, at) => pass.drawIndexed(3, 1, at)],
  ])(
    'a batcher may upload all it has, and draw the new part by %s',
    async (how, draw, step = 'vertex') => {
      const older = when === 'before' && pipelineOf(step);
      const advancingBy = (count) =>
        inScene(({ row, buffer }) => {
          const pipeline = older || pipelineOf(step);
          const [other, copy] = [rawBuffer(), new Uint32Array(9)];
          const [vertices, indices] = how.startsWith('indices') ? [other, buffer] : [buffer, other];
          for (let frame = 0; frame < 2; frame++) {
            row.frame((pass) => {
              pass.setPipeline(pipeline);
              pass.setVertexBuffer(0, vertices);
              pass.setIndexBuffer(indices, 'uint32');
              for (let batch = 0; batch < 3; batch++) {
                const at = batch * count;
                device.queue.writeBuffer(buffer, 0, copy.fill(1 + 3 * frame + batch, at, at + 3));
                draw(pass, at, other);
              }
            });
          }
        });
      expect(await advancingBy(3)).toEqual([]);
      expect(await advancingBy(0)).toMatchObject([
        { kind: 'overwritten', label: 'color', count: 4 },
      ]);
    },
  );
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
            draw(pass);
          }),
        { hasDynamicOffset: true },
      );
    expect([await rewriting(0), await rewriting(260), await rewriting(512)]).toEqual([[], [], []]);
    expect(await rewriting(256)).toMatchObject([{ kind: 'overwritten' }]);
  },
);

test('a random frame is reported if two copies were to get other bytes, and never if each gets its own', async () => {
  const range = { at: fc.nat(3), length: fc.integer({ min: 1, max: 3 }) };
  const step = fc.record({ ...range, is: fc.constantFrom('write', 'copy'), value: fc.nat(2) });
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 8, size: 'max' }),
    async (steps) => {
      const written = [];
      /** For each copy, the words that it reads, each with the value that it was to get. */
      const copies: Map<number, number | undefined>[] = [];
      const findings = await findingsOf(() => {
        const [source, sink] = [rawBuffer(), rawBuffer()];
        submit(device, (encoder) => {
          for (const { is, at, length, value } of steps) {
            if (is === 'write') {
              const data = new Uint32Array(length + 2).fill(value);
              device.queue.writeBuffer(source, 4 * at, data, 1, length);
              for (let word = at; word < at + length; word++) written[word] = value;
            } else {
              encoder.copyBufferToBuffer(source, 4 * at, sink, 0, 4 * length);
              copies.push(new Map(Array.from({ length }, (_, n) => [at + n, written[at + n]])));
            }
          }
        });
      });
      const lost = copies.flatMap((copy, at) =>
        [...copy].flatMap(([word, value]) =>
          value === undefined || value === written[word] ? [] : { at, word, value },
        ),
      );
      const isProven = lost.some(({ at, word, value }) =>
        copies.slice(at + 1).some((later) => (later.get(word) ?? value) !== value),
      );
      if (isProven || lost.length === 0) expect(findings.length > 0).toBe(isProven);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('texels count as bytes do, by the boxes that were written and copied', async () => {
  const rewriting = (origin, value, size = [4, 4]) =>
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
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, size);
        put(origin, value);
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, [4, 4]);
      });
    });
  expect([await rewriting([2, 0], 2), await rewriting([1, 1], 1)]).toEqual([[], []]);
  expect(await rewriting([1, 0], 2, [1, 4])).toEqual([]);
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
        encoder.copyBufferToBuffer(buffer, bytes.length - 4, rawBuffer(), 0, 4);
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
        row.draw(pass, 1, group);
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
      encoder.copyBufferToBuffer(buffer, 0, sink, 0, 4);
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
          row.draw(pass, 2, library.bindGroup(device, row.layout, [color]));
        });
        row.frame((pass) => {
          library.copy(Uint32Array.of(3), color); // copies
          row.draw(pass, 0, library.bindGroup(device, row.layout, [color]));
          library.copy(Uint32Array.of(4), color); // again
          row.draw(pass, 2, library.bindGroup(device, row.layout, [color]));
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
        encoder.copyTextureToTexture({ texture }, { texture: rawTexture() }, [4, 4]);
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
