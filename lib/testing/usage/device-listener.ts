// Turns what one device's usage tracker sees into the events of events.ts.

import type { DeviceState } from '../../device/device-state.js';
import { ignore } from '../../device/error-scopes.js';
import { patchInstance, type Method } from '../../device/patch.js';
import type { CopiedTexels, UsageListener } from '../../usage/listener.js';
import { Observation } from '../../usage/observer.js';
import type { Use } from '../../usage/tracked.js';
import { UsageTracker } from '../../usage/tracker.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall } from '../stacks/current-call.js';
import { DeviceRecord } from '../tracker/devices.js';
import { followDrawing, rangeUse } from './drawing.js';
import { QueueRecord, useListeners, type RangeUse } from './events.js';
import { copyExternalImageToTexture, eachRow, writeBuffer, writeTexture } from './queue-writes.js';

/** The queue of a device, which from now on knows whose it is. */
export function queueOf({ raw, queue }: Pick<DeviceState, 'raw' | 'queue'>): QueueRecord {
  const record = QueueRecord.of(queue);
  record.device ??= DeviceRecord.of(raw);
  record.raw ??= new WeakRef(raw);
  return record;
}

/** Has the device observed, and listens to it, from the first `retain` until the last `release`. */
export class DeviceListener implements UsageListener {
  readonly #device: DeviceState;
  readonly #queue: QueueRecord;
  #count = 0;
  #stop = ignore;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#queue = queueOf(device);
  }

  retain(): void {
    if (this.#count++ > 0) return;
    const { raw } = this.#device;
    const tracker = this.#device.get(UsageTracker);
    tracker.listener = this;
    const observation = new Observation(this.#device);
    const onError = errorListener(this.#queue);
    const restore = patchInstance(raw, 'popErrorScope', tellingErrors(this.#queue));
    raw.addEventListener('uncapturederror', onError);
    this.#stop = () => {
      tracker.listener = null;
      raw.removeEventListener('uncapturederror', onError);
      restore();
      observation.end();
    };
  }

  release(): void {
    if (--this.#count === 0) this.#stop();
  }

  command(scope: UsageScope, uses: readonly Use[], texels?: CopiedTexels): void {
    if (!this.#isWanted) return;
    currentCall.begin(this.command);
    uses.forEach((each, at) => {
      const use = rangeUse(each);
      const side = texels?.sides[at];
      const parts = side ? rowsOf(use, side, texels.size) : [use];
      for (const listener of useListeners) {
        listener.bound?.(this.#queue, scope, use);
        for (const part of parts) listener.ran?.(this.#queue, scope, part);
      }
    });
  }

  drawingBegan(encoder: object, scope: UsageScope): void {
    // A bundle's exact ranges may be wanted by a check that starts later.
    if (scope.kind === 'render bundle' || this.#isWanted)
      followDrawing(encoder, this.#queue, scope);
  }

  writeBuffer(args: readonly unknown[]): void {
    currentCall.begin(this.writeBuffer);
    if (this.#isWanted) writeBuffer(this.#queue, args);
  }

  writeTexture(args: readonly unknown[]): void {
    currentCall.begin(this.writeTexture);
    if (this.#isWanted) writeTexture(this.#queue, args);
  }

  copyExternalImageToTexture(args: readonly unknown[]): void {
    currentCall.begin(this.copyExternalImageToTexture);
    if (this.#isWanted) copyExternalImageToTexture(this.#queue, args);
  }

  submitting(scopes: readonly (UsageScope | undefined)[]): GPUCommandBuffer[] {
    const appended: GPUCommandBuffer[] = [];
    currentCall.begin(this.submitting);
    for (const listener of useListeners) listener.submitting?.(this.#queue, scopes, appended);
    return appended;
  }

  get #isWanted(): boolean {
    return useListeners.length > 0 && !this.#queue.isInOtherCopy;
  }
}

function rowsOf(whole: RangeUse, side: GPUTexelCopyTextureInfo, size: unknown): RangeUse[] {
  const rows: RangeUse[] = [];
  if (whole.resource.hasRecentWrites)
    eachRow(side.texture, side, size, (start, end) =>
      rows.push({ ...whole, start, end, isRow: true }),
    );
  return rows;
}

// The runtime holds these callbacks strongly, so they are made where they cannot reach the device.

function errorListener(queue: QueueRecord): (event: Event) => void {
  return (event) => tellError(queue, (event as GPUUncapturedErrorEvent).error);
}

/** The program still gets each error that it has captured. */
function tellingErrors(queue: QueueRecord): (original: Method) => Method {
  return (original) =>
    function (...args) {
      const result = original.apply(this, args) as Promise<GPUError | null>;
      if (useListeners.length > 0) result.then((error) => error && tellError(queue, error), ignore);
      return result;
    };
}

function tellError(queue: QueueRecord, { message }: GPUError): void {
  currentCall.begin(tellError);
  for (const listener of useListeners) listener.refused?.(queue, message);
}
