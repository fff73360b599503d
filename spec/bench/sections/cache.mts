// Hits and evictions in a full cache. Its values come from an arena, so that they cost little themselves.
import { ArenaResource, DeviceCache, LimitResource, makeUnique } from 'gpu-ptr';
import { ensure } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted } from '../harness/units.mjs';

const BLOCK_BYTES = 256;

const lookups = (entries: number, figure: 'hits' | 'evictions') => async (bench: Bench) => {
  const device = await bench.open();
  const arena = bench.own(new ArenaResource(device));
  const budget = bench.own(new LimitResource(arena, { maxBytes: entries * BLOCK_BYTES }));
  const cache = bench.own(new DeviceCache<number>(budget));
  const make = () => makeUnique(budget, Uint8Array, BLOCK_BYTES, { uninitialized: true });
  let key = 0;
  while (key < entries) cache.get(key++, make).dispose();
  const operations = bench.cutCount(10_000);
  const nextKey = figure === 'hits' ? () => (key = (key + 7919) % entries) : () => key++;
  let before = 0;
  return {
    device,
    operations,
    run() {
      for (let at = 0; at < operations; at++) cache.get(nextKey(), make).dispose();
    },
    spoil: () => (before = cache.stats[figure]),
    check() {
      ensure(cache.stats[figure] === before + operations, `${operations} ${figure}`);
      ensure(cache.stats.entries === entries, `${entries} entries`);
    },
  } satisfies Contender;
};

export function cacheScaling({ cutCount }: Bench): Row[] {
  const [few, many] = [cutCount(1000), cutCount(100_000)];
  return (['hits', 'evictions'] as const).map((figure) => ({
    work: `${figure} in a \`DeviceCache\` of ${counted(many)} entries`,
    makeOurs: lookups(many, figure),
    baseline: `one of ${counted(few)}`,
    makeTheirs: lookups(few, figure),
  }));
}
