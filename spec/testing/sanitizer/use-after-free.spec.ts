import { ArenaResource, copy, DevicePtr, makeTexture, makeUnique, PoolResource } from 'gpu-ptr';
import { recordInto, textureView } from 'gpu-ptr';
import { sanitize } from 'gpu-ptr/testing';
import { device, failure, lateErrors } from '../../support/device.js';
import { adder, pixelRow } from '../../support/drawing.js';
import { submit } from '../../support/shaders.js';
import {
  ANY_USE,
  findingsOf,
  groupOf,
  rawBuffer,
  rawTexture,
  secondCopy,
  unobserved,
} from '../findings.js';

const WORD = Uint32Array.of(1);
const usage = ANY_USE;

function samplingLayout() {
  return device.createBindGroupLayout({ entries: [{ binding: 0, visibility: 4, texture: {} }] });
}

function bind(encoder: GPUCommandEncoder, group: GPUBindGroup, offsets = []) {
  const pass = encoder.beginComputePass();
  try {
    pass.setBindGroup(0, group, offsets); // binds
  } finally {
    pass.end();
  }
}

test('a destroyed texture in a kept group is found with its three lines, and counted', async () => {
  const findings = await findingsOf(() => {
    const texture = device.createTexture({ size: [1], format: 'r8unorm', usage: 4 }); // makes
    const group = groupOf(samplingLayout(), texture.createView());
    texture.label = 'named late';
    submit(device, (encoder) => bind(encoder, group));
    texture.destroy(); // destroys
    for (let frame = 0; frame < 3; frame++) submit(device, (encoder) => bind(encoder, group));
  });
  expect(findings).toEqual([
    {
      ...{ kind: 'use-after-free', resource: 'texture', label: 'named late', count: 3 },
      ...{ used: 'binds', freed: 'destroys', made: 'makes' },
    },
  ]);
});

describe("WebGPU's own error is the evidence", () => {
  beforeEach(unobserved);

  test('for a group that is older than the check', async () => {
    const texture = rawTexture('old "one"');
    const group = groupOf(samplingLayout(), texture.createView());
    const findings = await findingsOf(() => {
      texture.destroy();
      submit(device, (encoder) => bind(encoder, group));
    });
    expect(findings).toMatchObject([
      {
        kind: 'use-after-free',
        resource: 'texture',
        label: 'old "one"',
        cause: expect.stringMatching(/destroyed/i),
      },
    ]);
  });

  test('for a buffer destroyed before the check, in an error scope that still gets the error', async () => {
    const buffer = rawBuffer('gone');
    buffer.destroy();
    let captured;
    const findings = await findingsOf(async () => {
      device.pushErrorScope('validation');
      device.queue.writeBuffer(buffer, 0, WORD);
      captured = await device.popErrorScope();
    });
    expect(findings).toMatchObject([{ resource: 'buffer', label: 'gone', count: 1 }]);
    expect(captured.message).toMatch(/destroyed/);
  });

  test('but not another error about a buffer that is only called destroyed', async () => {
    await sanitize(() => device.queue.writeBuffer(rawBuffer('destroyed', 4), 8, WORD));
    expect(lateErrors.splice(0)).toEqual([expect.stringContaining('"destroyed"')]);
  });
});

test("a plain owner's free before the submit is found, unless the program itself makes frees wait", async () => {
  await unobserved();
  const freeEarly = (inScope) =>
    findingsOf(() => {
      const encoder = device.createCommandEncoder();
      const owner = makeUnique(device, Uint32Array, 1, { label: 'plain' });
      const policy = inScope ? recordInto(device, encoder) : null;
      encoder.clearBuffer(owner.buffer);
      policy?.dispose();
      owner.dispose(); // frees
      device.queue.submit([encoder.finish()]); // submits
    });
  expect(await freeEarly(true)).toEqual([]);
  expect(await freeEarly(false)).toMatchObject([
    { label: 'plain', freed: 'frees', submitted: 'submits' },
  ]);
});

describe('a destroyed resource is found by every route', () => {
  const inEncoder = (encode) => (dead) => submit(device, (encoder) => encode(encoder, dead));
  const inPass = (encode) => (dead) => {
    using row = pixelRow(device);
    row.frame((pass) => {
      row.draw(pass, 0, groupOf(row.layout, { buffer: rawBuffer(), size: 4 }));
      encode(pass, dead, row);
    });
  };
  const rows = (buffer) => ({ buffer, bytesPerRow: 256 });
  const attach = (view) => ({ colorAttachments: [{ view, loadOp: 'load', storeOp: 'store' }] });
  const queries = () => device.createQuerySet({ label: 'dead', type: 'occlusion', count: 1 });

  test.each<[string, any, any]>([
    ['writeBuffer', rawBuffer, (dead) => device.queue.writeBuffer(dead, 0, WORD)],
    ['clearBuffer', rawBuffer, inEncoder((it, dead) => it.clearBuffer(dead))],
    [
      'a copy',
      rawBuffer,
      inEncoder((it, dead) => it.copyBufferToBuffer(dead, 0, rawBuffer(), 0, 4)),
    ],
    [
      'a copy to a texture',
      rawBuffer,
      inEncoder((it, dead) => it.copyBufferToTexture(rows(dead), { texture: rawTexture() }, [1])),
    ],
    ['setVertexBuffer', rawBuffer, inPass((pass, dead) => pass.setVertexBuffer(0, dead))],
    ['setIndexBuffer', rawBuffer, inPass((pass, dead) => pass.setIndexBuffer(dead, 'uint16'))],
    ['drawIndirect', rawBuffer, inPass((pass, dead) => pass.drawIndirect(dead, 0))],
    [
      'a bundle',
      rawBuffer,
      inPass((pass, buffer, row) => {
        const group = groupOf(row.layout, { buffer, size: 4 });
        pass.executeBundles(new Set([row.bundle((it) => row.draw(it, 0, group))]).values());
      }),
    ],
    [
      'writeTexture',
      rawTexture,
      (texture) =>
        device.queue.writeTexture({ texture }, new Uint8Array(64), { bytesPerRow: 16 }, [4, 4]),
    ],
    [
      'an attachment',
      rawTexture,
      inEncoder((it, dead) => it.beginRenderPass(attach(dead.createView())).end()),
    ],
    [
      'a copy from a texture',
      rawTexture,
      inEncoder((it, texture) => it.copyTextureToBuffer({ texture }, rows(rawBuffer()), [1])),
    ],
    [
      'resolveQuerySet',
      queries,
      inEncoder((it, dead) => {
        const to = device.createBuffer({ size: 8, usage: 512 });
        it.resolveQuerySet(dead, 0, 1, to, 0);
        setImmediate(() => to.destroy());
      }),
    ],
  ])('%s', async (_, make, use) => {
    const findings = await findingsOf(async () => {
      const dead = make('dead');
      dead.destroy(); // destroys
      use(dead);
      await new Promise(setImmediate);
    });
    expect(findings).toMatchObject([
      { kind: 'use-after-free', label: 'dead', count: 1, freed: 'destroys' },
    ]);
    expect(findings[0].cause).toBeUndefined();
  });

  test("the library's copy to a borrowed buffer", async () => {
    const findings = await findingsOf(async () => {
      const dead = rawBuffer('dead');
      const pointer = DevicePtr.borrow(device, dead, Uint32Array);
      dead.destroy();
      copy(WORD, pointer); // copies
      await pointer.read().catch(() => {});
      lateErrors.length = 0;
    });
    expect(findings).toContainEqual(expect.objectContaining({ label: 'dead', used: 'copies' }));
  });
});

test('a buffer that is destroyed between its command and the submit is found at the submit', async () => {
  const findings = await findingsOf(() => {
    const encoder = device.createCommandEncoder();
    const buffer = device.createBuffer({ label: 'brief', size: 4, usage }); // makes
    encoder.clearBuffer(buffer); // clears
    buffer.destroy(); // destroys
    device.queue.submit([encoder.finish()]); // submits
  });
  expect(findings).toMatchObject([
    { count: 1, made: 'makes', used: 'clears', freed: 'destroys', submitted: 'submits' },
  ]);
});

test('a destroy after the submit is right, and so is one under an encoder that is dropped', async () => {
  const findings = await findingsOf(() => {
    const [submitted, dropped] = [rawBuffer(), rawBuffer()];
    submit(device, (encoder) => encoder.clearBuffer(submitted));
    device.createCommandEncoder().clearBuffer(dropped);
    for (const buffer of [submitted, dropped]) buffer.destroy();
    submit(device, (encoder) => encoder.clearBuffer(rawBuffer()));
  });
  expect(findings).toEqual([]);
});

describe.each([
  ["the checker's copy", () => require('gpu-ptr')],
  ['a copy of its own', secondCopy],
])('in a program that uses %s of the library', (_, load) => {
  let library: typeof import('gpu-ptr');
  beforeAll(() => (library = load()));

  test.each(['PoolResource', 'ArenaResource'])(
    'a kept group of a %s is found though the error is caught',
    async (name) => {
      const findings = await findingsOf(() => {
        using resource = new library[name](device);
        const [add, options] = [adder(device), { label: 'term' }];
        const term = library.makeUnique(resource, Uint32Array, 1, options); // makes
        const group = add.group(term, { buffer: rawBuffer() });
        term.dispose(); // frees
        using next = library.makeUnique(resource, Uint32Array, 1, { label: 'next' });
        expect(() => submit(device, (encoder) => bind(encoder, group))).toThrow(
          failure('disposed'),
        );
        expect(next.length).toBe(1);
      });
      expect(findings).toMatchObject([
        { label: 'term', made: 'makes', freed: 'frees', used: 'binds' },
      ]);
    },
  );

  test.each(['PoolResource', 'ArenaResource'])(
    "a kept raw buffer of a %s never reaches the block's next owner",
    async (name) => {
      const findings = await findingsOf(async () => {
        using resource = new library[name](device);
        const first = library.makeUnique(resource, Uint32Array, 1, { label: 'first' }); // makes
        const { buffer, byteOffset } = first;
        first.dispose(); // frees
        using next = library.makeUnique(resource, Uint32Array.of(7));
        try {
          device.queue.writeBuffer(buffer, byteOffset, WORD); // writes
        } catch (error) {
          expect(error).toEqual(failure('disposed'));
        }
        expect([...(await next.read())]).toEqual([7]);
      });
      expect(findings).toMatchObject([
        { label: 'first', made: 'makes', freed: 'frees', used: 'writes' },
      ]);
    },
  );

  test("a free between a command and its submit is right, as is a bundle's first execution", async () => {
    const findings = await findingsOf(async () => {
      using pool = new library.PoolResource(device);
      using row = pixelRow(device);
      const uniform = (value) => library.makeUnique(pool, Uint32Array.of(value), { usage: 64 });
      const [drawn, bundled] = [uniform(5), uniform(6)];
      const bundle = row.bundle((it) => row.draw(it, 1, groupOf(row.layout, bundled)));
      bundled.dispose();
      row.frame((pass) => {
        row.draw(pass, 0, groupOf(row.layout, drawn));
        drawn.dispose();
        pass.executeBundles([bundle]);
      });
      expect(await row.pixels(2)).toEqual([5, 6]);
    });
    expect(findings).toEqual([]);
  });
});

test('a dynamic offset into a freed block is found, and one into a live block is not', async () => {
  const findings = await findingsOf(() => {
    using arena = new ArenaResource(device);
    const add = adder(device, { hasDynamicOffset: true });
    using live = makeUnique(arena, Uint32Array, 1);
    const freed = makeUnique(arena, Uint32Array, 1, { label: 'freed' });
    const [group, offset] = [add.group(live, { buffer: rawBuffer() }), freed.byteOffset];
    freed.dispose();
    for (const each of [0, offset, 0]) submit(device, (encoder) => bind(encoder, group, [each]));
  });
  expect(findings).toMatchObject([{ label: 'freed', count: 1, used: 'binds' }]);
});

test("a kept view of a pool's texture is found", async () => {
  const findings = await findingsOf(() => {
    using pool = new PoolResource(device);
    const texture = makeTexture(pool, { label: 'target', size: [1], format: 'r8unorm', usage: 6 });
    const group = groupOf(samplingLayout(), textureView(texture));
    texture.dispose(); // frees
    expect(() => submit(device, (encoder) => bind(encoder, group))).toThrow(failure('disposed'));
  });
  expect(findings).toMatchObject([{ resource: 'texture', label: 'target', freed: 'frees' }]);
});

test("a pointer's use after its owner's end is found, with the error that it throws as the cause", async () => {
  const error = await sanitize(() => {
    const owner = makeUnique(device, Uint32Array, 2, { label: 'pair' });
    const view = owner.add(1);
    owner.dispose();
    expect(() => copy(WORD, owner)).toThrow(failure('disposed'));
    copy(WORD, view);
  }).catch((is) => is);
  expect(error).toEqual(
    failure('misuse', /in 2 places.*the memory "pair" was used after it was freed/s),
  );
  expect(error.cause).toEqual(failure('disposed'));
});
