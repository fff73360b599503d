// Works out why a submit failed, and keeps whatever caused that from being used again.

import type { UserCommand } from '../commands/command.js';
import { PassEncoder, type UniformAllocator } from '../commands/pass-encoder.js';
import type { RecordedWork } from '../commands/recorded-work.js';
import { GpuPtrError } from '../core/errors.js';
import { Caches, type Suspect } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { Failure } from '../usage/lost-writes.js';
import { clock } from '../usage/tracked.js';

const MAX_NAMES = 3;
const LOST =
  'A submit failed and none of its work ran. Fix the cause, then write its destinations again.';

export class LostWork implements Failure {
  #reportedAt = Infinity;

  constructor(
    readonly error: GpuPtrError,
    /** The resource whose own failure caused it. A report of that one counts for this too. */
    readonly culprit?: GpuResource,
  ) {}

  get reportedAt(): number {
    return Math.min(this.#reportedAt, this.culprit?.reportedAt ?? Infinity);
  }

  markReported(): void {
    this.#reportedAt = Math.min(this.#reportedAt, ++clock.now);
  }
}

export async function explainFailure(
  device: DeviceState,
  work: RecordedWork,
  cause: unknown,
): Promise<LostWork> {
  const used = work.backings.filter((backing) => backing !== null);
  await Promise.all(used.map(({ checked }) => checked));
  const culprit = used.find(({ failure }) => failure && failure.code !== 'gpu-error');
  const dispatches = await describeDispatches(device, work.dispatches, !culprit);
  await dropPossibleCauses(device, new Set(used));
  const reason = culprit?.error(culprit.label, culprit.size);
  const message = `${LOST}${dispatches} ${(reason ?? (cause as Error)).message}`;
  const error = new GpuPtrError(reason?.code ?? 'gpu-error', message, {
    cause: reason?.cause ?? cause,
  });
  return new LostWork(error, culprit);
}

/** WebGPU does not say which command was invalid, so each dispatch is encoded again by itself. */
async function describeDispatches(
  device: DeviceState,
  all: readonly UserCommand[],
  mayBeInvalid: boolean,
): Promise<string> {
  if (all.length === 0) return '';
  const errors = mayBeInvalid
    ? await Promise.all(all.map((dispatch) => tryAlone(device, dispatch)))
    : [];
  const invalid = all.filter((_, at) => errors[at]);
  const names = [...new Set((invalid.length > 0 ? invalid : all).map(({ name }) => name))];
  const list =
    names.slice(0, MAX_NAMES).join(', ') + (names.length > MAX_NAMES ? ' and others' : '');
  return invalid.length > 0
    ? ` WebGPU refuses the dispatch ${list}.`
    : ` It had the dispatch ${list}.`;
}

function tryAlone(device: DeviceState, dispatch: UserCommand): Promise<unknown> {
  const encode = (): void => {
    // A user's dispatch has no uniforms of the library's.
    const pass = new PassEncoder(device, null as unknown as UniformAllocator);
    dispatch.encode(pass);
    pass.finish();
  };
  try {
    return device.ownCall(() => captureError(device.raw, 'validation', encode));
  } catch (error) {
    return Promise.resolve(error);
  }
}

/** A buffer that was destroyed behind its pool's back would otherwise fail every later submit too. */
async function dropPossibleCauses(device: DeviceState, used: ReadonlySet<Suspect>): Promise<void> {
  const caches = device.get(Caches).all();
  const kept = new Set(caches.flatMap((cache) => [...(cache.resources?.() ?? [])]));
  const suspects = [...kept].filter((resource) => resource.hasEscaped || used.has(resource));
  await Promise.all(suspects.map((resource) => resource.recheck()));
  for (const cache of caches) cache.dropFailed?.();
}
