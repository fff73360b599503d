// Runs the chosen sections, in Node and in a browser alike. Whatever throws is printed as a failed
// row, and the rest still runs.
import { attach, onError } from 'gpu-ptr';
import { reportLateError, throwLateError } from './late-errors.mjs';
import { race, type Result } from './race.mjs';
import type {
  Adapter,
  Amount,
  Bench,
  Comparison,
  Contender,
  Group,
  Runtime,
  Section,
} from './rows.mjs';
import { Table } from './table.mjs';
import { GiB, rounded } from './units.mjs';

export const ROOMY_LIMITS = { maxBufferSize: GiB, maxStorageBufferBindingSize: GiB };

export interface Platform {
  runtime: Runtime;
  /** Names the processor and the runtime's version. */
  host: string;
  openDevice(requiredLimits: Record<string, number>): Promise<GPUDevice>;
}

/** Owns devices and other resources, and frees them in reverse order. */
function scope({ openDevice }: Platform) {
  const resources = [];
  const own: Bench['own'] = (resource) => (resources.push(resource), resource);
  return {
    own,
    async open(requiredLimits = {}) {
      const device = own(await openDevice(requiredLimits));
      device.onuncapturederror = ({ error }) => reportLateError(new Error(error.message));
      return device;
    },
    [Symbol.dispose]() {
      for (const resource of resources.reverse()) {
        if (Symbol.dispose in resource) resource[Symbol.dispose]();
        else resource.destroy();
      }
    },
  };
}

/** Prints what the figures come from, and tells what kind of adapter that is. */
function introduce({ adapterInfo }: GPUDevice, host: string): Adapter {
  const { vendor, architecture, device, description, isFallbackAdapter } = adapterInfo;
  const adapter = [vendor, architecture, device, description].filter(Boolean).join(', ');
  console.log(`Adapter: ${adapter}. Host: ${host}.`);
  if (device === 'null-backend') {
    console.log(
      'This adapter runs nothing, so times are those of the host and no result is checked.',
    );
    return 'null';
  }
  if (!isFallbackAdapter && !/swiftshader|llvmpipe/i.test(adapter)) return 'hardware';
  console.log('This adapter is software, so sizes are cut and times say nothing.');
  return 'software';
}

/** Runs `body` with a bench of its own, and then frees what was put on that bench. */
type WithBench = <T>(body: (bench: Bench) => Promise<T>) => Promise<T>;

type Race = (contenders: Contender[]) => Promise<Map<Contender, Result>>;

function report(table: Table, row: Comparison<Amount>, ours: Result, theirs: Result) {
  if ('error' in ours) table.failure(row.work, ours.error);
  else if ('error' in theirs) table.failure(`the baseline of: ${row.work}`, theirs.error);
  else table.comparison(row, ours, theirs);
}

function runGroup(group: Group, withBench: WithBench, time: Race, table: Table) {
  const alone = (make: (bench: Bench) => Contender | Promise<Contender>) =>
    withBench(async (bench) => {
      const contender = await make(bench);
      const { operations, bytes } = contender;
      // Only the amounts are kept, so that the rest of the contender can be collected.
      return { amount: { operations, bytes }, result: (await time([contender])).get(contender) };
    });

  return withBench(async (bench) => {
    const rows = await group(bench);
    const contenders = rows.flatMap((row) => ('ours' in row ? [row.ours, row.theirs] : []));
    const results = await time([...new Set(contenders)]);
    for (const row of rows) {
      if ('ours' in row) report(table, row, results.get(row.ours), results.get(row.theirs));
      else if ('bytes' in row) table.footprint(row);
      else {
        const theirs = await alone(row.makeTheirs);
        const ours = await alone(row.makeOurs);
        const amounts = { ours: ours.amount, theirs: theirs.amount };
        report(table, { ...row, ...amounts }, ours.result, theirs.result);
      }
    }
  });
}

/** Runs the `chosen` sections, or all if none is chosen. It resolves to whether nothing failed. */
export async function runSections(
  sections: Record<string, Section | (() => Promise<Section>)>,
  chosen: string[],
  platform: Platform,
): Promise<boolean> {
  const names = Object.keys(sections);
  if (chosen.some((name) => !names.includes(name))) {
    console.error(`The sections are ${names.join(', ')}.`);
    return false;
  }

  using errors = onError(reportLateError);
  using shared = scope(platform);
  const device = await shared.open();
  const attached = await shared.open();
  const roomy = await shared.open(ROOMY_LIMITS);
  shared.own(attach(attached));

  const adapter = introduce(device, platform.host);
  const software = adapter === 'software';
  const cutCount = (count: number) => (software ? Math.ceil(count / 25) : count);
  const cutSize = (bytes: number) => (software ? bytes / 256 : bytes);
  const table = new Table();
  const time: Race = (contenders) => race(contenders, platform.runtime, adapter);
  const withBench: WithBench = async (body) => {
    using local = scope(platform);
    const { own, open } = local;
    return await body({ device, attached, roomy, own, open, cutCount, cutSize });
  };

  async function attempt(name: string, body: () => Promise<void>) {
    try {
      await body();
      throwLateError();
    } catch (error) {
      table.failure(name, error);
    }
  }

  for (const name of chosen.length > 0 ? chosen : names) {
    const start = performance.now();
    await attempt(`the section ${name}`, async () => {
      const listed = sections[name];
      const { title, groups } = typeof listed === 'function' ? await listed() : listed;
      table.heading(title);
      for (const [index, group] of groups.entries()) {
        await attempt(group.name || `group ${index + 1}`, () =>
          runGroup(group, withBench, time, table),
        );
      }
    });
    console.log(`\nThe section \`${name}\` took ${rounded((performance.now() - start) / 1e3)} s.`);
  }
  return !table.failed;
}
