// Runs random programs on a cache and a texture pool under one budget, with encoders open, beside a model.
//
// The model knows each texture's size, its texel, its owner and the open encoders that use it. From that
// alone it says which entries a request evicts, which requests are refused, what is held, and what each
// recorded copy has to see.

import fc from 'fast-check';
import { attach, copy, DeviceCache, LimitResource, makeTexture, PoolResource } from 'gpu-ptr';
import { recordInto, texels, textureView, type UniqueHandle } from 'gpu-ptr';
import { readBuffer } from '../conformance/sweep/raw.js';
import { device, failure } from '../support/device.js';
import { paint, row, spyOnTextures } from '../support/textures.js';

const MAX_BYTES = 32;
const MAX_STEPS = 60;

interface Image {
  readonly bytes: number;
  readonly users: Set<Encoder>;
  readonly handle: UniqueHandle<GPUTexture>;
  readonly texture: GPUTexture;
  readonly isPooled: boolean;
  wasShared?: boolean;
  texel: number;
  isFreed: boolean;
  /** The only encoder that may use it for now, since that holds its first contents. */
  reservedBy?: Encoder;
}

interface Entry {
  readonly key: number;
  readonly images: Image[];
  pins: number;
  isListed: boolean;
}

interface Encoder {
  readonly raw: GPUCommandEncoder;
}

const seen = { evictions: 0, refusals: 0, passedOver: 0, takenFromEncoder: 0, reused: 0, reads: 0 };

class Scene {
  readonly spy = spyOnTextures(device);
  readonly budget = new LimitResource(device, { maxBytes: MAX_BYTES });
  readonly pool = new PoolResource(this.budget);
  readonly evicted: number[] = [];
  readonly cache = new DeviceCache<number, any>(this.budget, {
    onEvict: (key) => this.evicted.push(key),
  });
  readonly results = device.createBuffer({ size: 4 * (MAX_STEPS + 1), usage: 4 | 8 });
  readonly encoders: Encoder[] = [0, 1].map(() => ({ raw: device.createCommandEncoder() }));

  /** Those that are live or held. */
  images: Image[] = [];
  /** The listed entries, from the least recently used on. */
  entries: Entry[] = [];
  readonly pins: { entry: Entry; handle: Disposable }[] = [];
  readonly targets: Image[] = [];
  readonly expected = { evicted: [] as number[], results: [] as number[] };
  lastTexel = 0;

  constructor(readonly attachment: Disposable | null) {}

  get({ key, width, isPooled, isPair }) {
    let entry = this.entries.find((each) => each.key === key);
    const images: Image[] = [];
    const make = () =>
      (isPair ? [width, 1] : [width]).map((each) => {
        const image = this.#take(isPooled ? this.pool : this.budget, each);
        images.push(image);
        copy(Uint32Array.of((image.texel = ++this.lastTexel)), this.#firstTexel(image));
        return image.handle;
      });
    const handle = this.#unlessRefused(() => this.cache.get(key, make));
    if (!handle) return images.forEach((image) => (image.isFreed = true));
    expect(images.length > 0).toBe(!entry);
    if (!entry) this.entries.push((entry = { key, images, pins: 0, isListed: true }));
    entry.pins++;
    this.pins.push({ entry, handle });
  }

  use(step) {
    const before = this.pins.length;
    this.get(step);
    if (this.pins.length > before) this.unpin({ pick: before });
  }

  draw(step) {
    const before = this.pins.length;
    this.get(step);
    if (this.pins.length === before) return;
    this.#read(this.pins[before].entry.images[0], this.encoders[step.encoder]);
    this.unpin({ pick: before });
  }

  unpin({ pick }) {
    const [{ entry, handle } = {} as any] = this.pins.splice(pick % this.pins.length, 1);
    if (!entry) return;
    handle[Symbol.dispose]();
    if (--entry.pins > 0) return;
    if (entry.isListed) this.entries = [...this.entries.filter((each) => each !== entry), entry];
    else this.#remove(entry);
  }

  delete({ key }) {
    const entry = this.entries.find((each) => each.key === key);
    expect(this.cache.delete(key)).toBe(entry !== undefined);
    if (entry) this.#remove(entry);
  }

  /** Takes a target from the pool, sees that it is zeroed, and paints it. */
  target({ width, encoder: at, isOrdered, isKept }) {
    const encoder = this.encoders[at];
    using policy = isOrdered ? recordInto(device, encoder.raw) : undefined;
    const image = this.#unlessRefused(() => this.#take(this.pool, width, policy, encoder));
    if (!image) return;
    this.#read(image, encoder);
    paint(encoder.raw, textureView(image.handle), (image.texel = ++this.lastTexel));
    image.reservedBy = encoder;
    this.targets.push(image);
    if (!isKept) this.free({ pick: this.targets.length - 1 });
  }

  readTarget({ pick, encoder }) {
    const image = this.targets[pick % this.targets.length];
    if (image) this.#read(image, image.reservedBy ?? this.encoders[encoder]);
  }

  free({ pick }) {
    for (const image of this.targets.splice(pick % this.targets.length, 1)) {
      image.handle.dispose();
      image.isFreed = true;
    }
  }

  submit({ encoder: at }) {
    const encoder = this.encoders[at];
    device.queue.submit([encoder.raw.finish()]);
    this.encoders[at] = { raw: device.createCommandEncoder() };
    for (const image of this.images) {
      image.users.delete(encoder);
      if (image.reservedBy === encoder) image.reservedBy = undefined;
    }
  }

  trim() {
    this.pool.trim();
  }

  check() {
    const { cache, budget, pool, spy } = this;
    const pinned = new Set(this.pins.map(({ entry }) => entry));
    const bytesIn = (entries) => bytesOf([...entries].flatMap(({ images }) => images));
    expect({ ...cache.stats, evicted: this.evicted }).toMatchObject({
      entries: this.entries.length,
      liveBytes: bytesIn(new Set([...this.entries, ...pinned])),
      pinnedBytes: bytesIn(pinned),
      evicted: this.expected.evicted,
    });
    const real = [...spy.live].reduce((sum, { width }) => sum + 4 * width, 0);
    expect([real <= MAX_BYTES, real]).toEqual([true, budget.stats.reservedBytes]);
    const held = bytesOf(this.#counted().filter(({ isFreed }) => isFreed));
    const idle = pool.stats.reservedBytes - pool.stats.liveBytes;
    // Under `attach`, a free may also wait for a gathered upload.
    const onTimeline = budget.stats.heldBytes - held;
    expect(onTimeline).toBeGreaterThanOrEqual(0);
    if (!this.attachment) expect(onTimeline).toBe(0);
    expect(real - idle - onTimeline).toBe(bytesOf(this.#counted()));
  }

  /** Submits all, frees all, and gives what the copies saw. */
  async finish() {
    for (const encoder of [0, 1]) this.submit({ encoder });
    for (const { handle } of [...this.pins, ...this.targets]) handle[Symbol.dispose]();
    for (const each of [this.cache, this.pool, this.attachment, this.spy]) each?.[Symbol.dispose]();
    const bytes = await readBuffer(device, this.results, 0, this.results.size);
    this.results.destroy();
    return [...new Uint32Array(bytes.buffer, 0, this.expected.results.length)];
  }

  #take(source, width: number, policy?, encoder?: Encoder): Image {
    const bytes = 4 * width;
    const { textures } = this.spy.made;
    const isOffered = ({ isFreed, users, bytes: size, isPooled }: Image) =>
      isFreed && size === bytes && users.size === 1 && users.has(encoder) && isPooled;
    const offers = policy ? this.#counted().filter(isOffered) : [];
    const mustTakeOffer = offers.some(({ wasShared }) => !wasShared);
    const victims = this.#victimsFor(bytes);
    let handle;
    try {
      handle = makeTexture(source, row(width), { policy });
    } catch (error) {
      expect([error, !victims, mustTakeOffer]).toEqual([failure('out-of-memory'), true, false]);
      throw error;
    }
    const { value: texture } = handle;
    const before = this.#counted().find((image) => image.texture === texture);
    if (before && !victims?.some(({ images }) => images.includes(before))) {
      expect(offers.includes(before)).toBe(true);
      before.users.clear();
      seen.takenFromEncoder++;
    } else {
      expect([!victims, mustTakeOffer]).toEqual([false, false]);
      for (const entry of victims) this.#remove(entry);
      this.expected.evicted.push(...victims.map(({ key }) => key));
      seen.evictions += victims.length;
      seen.reused += Number(this.spy.made.textures === textures);
    }
    const [isPooled, users] = [source === this.pool, new Set<Encoder>()];
    const image = { bytes, handle, texture, isPooled, users, texel: 0, isFreed: false };
    this.images.push(image);
    return image;
  }

  /** The entries that have to go, or null if the request cannot fit. */
  #victimsFor(bytes: number) {
    let room = MAX_BYTES - bytesOf(this.#counted());
    const victims: Entry[] = [];
    for (const entry of this.entries) {
      if (room >= bytes) break;
      const isUsed = entry.images.some(({ users }) => users.size > 0);
      seen.passedOver += Number(isUsed);
      if (entry.pins > 0 || isUsed) continue;
      victims.push(entry);
      room += bytesOf(entry.images);
    }
    return room >= bytes ? victims : null;
  }

  #counted() {
    return (this.images = this.images.filter(({ isFreed, users }) => !isFreed || users.size > 0));
  }

  #remove(entry: Entry) {
    entry.isListed = false;
    this.entries = this.entries.filter((each) => each !== entry);
    if (entry.pins === 0) for (const image of entry.images) image.isFreed = true;
  }

  #read(image: Image, encoder: Encoder) {
    const offset = 4 * (this.expected.results.push(image.texel) - 1);
    const { texture } = image;
    encoder.raw.copyTextureToBuffer({ texture }, { buffer: this.results, offset }, [1]);
    // A pool does not follow which one of several encoders is left, so it need not offer such a texture.
    if (image.users.add(encoder).size > 1) image.wasShared = true;
    seen.reads++;
  }

  #firstTexel({ handle }: Image) {
    return texels(device, handle, { size: [1] });
  }

  #unlessRefused<T>(request: () => T): T | null {
    try {
      return request();
    } catch (error) {
      if (error.code !== 'out-of-memory') throw error;
      seen.refusals++;
      return null;
    }
  }
}

const bytesOf = (images: Image[]) => images.reduce((sum, { bytes }) => sum + bytes, 0);

const step = fc.record({
  kind: fc.constantFrom(
    ...(['use', 'use', 'use', 'draw', 'draw', 'get', 'unpin', 'unpin', 'delete'] as const),
    ...(['target', 'target', 'target', 'readTarget', 'free', 'submit', 'submit', 'trim'] as const),
  ),
  key: fc.nat(7),
  width: fc.constantFrom(1, 2, 2, 3),
  encoder: fc.nat(1),
  pick: fc.nat(7),
  isPooled: fc.boolean(),
  isPair: fc.boolean(),
  isOrdered: fc.boolean(),
  isKept: fc.boolean(),
});

const runs = 60 * Number(process.env.RUNS ?? 1);

test(
  'a cache and a texture pool under one budget match the model, with encoders open',
  async () => {
    const program = fc.array(step, { maxLength: MAX_STEPS, size: 'max' });
    const property = fc.asyncProperty(program, fc.boolean(), async (steps, isAttached) => {
      const scene = new Scene(isAttached ? attach(device) : null);
      let results;
      try {
        for (const each of steps) {
          scene[each.kind](each);
          scene.check();
        }
      } finally {
        results = await scene.finish();
      }
      expect(results).toEqual(scene.expected.results);
      expect([scene.budget.stats.reservedBytes, scene.spy.live.size]).toEqual([0, 0]);
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: runs });
    // The programs have to reach what the test is about.
    expect(Object.entries(seen).filter(([, count]) => count < 10)).toEqual([]);
    if (process.env.RUNS) console.table(seen);
  },
  2000 * runs,
);
