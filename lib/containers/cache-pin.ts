import type { DeviceState } from '../device/device-state.js';
import { ControlBlock } from '../lifetime/control-block.js';
import { SharedHandle } from '../owners/handles.js';
import { newOwner } from '../owners/owner.js';
import type { Entry } from './cache-entries.js';

/** What a handle from a cache owns: not the value, but the right to have it stay. */
class Pin<V extends object> extends ControlBlock<V> {
  readonly kind = 'handle';
  readonly byteLength = 0;
  readonly deleter = null;
  readonly backing = null;
  readonly tracked = null;

  constructor(
    readonly device: DeviceState,
    readonly entry: Entry<unknown, V>,
  ) {
    super();
  }

  get resource(): V {
    return this.entry.value;
  }

  get label(): string {
    const { key } = this.entry;
    return typeof key === 'string' || typeof key === 'number'
      ? `cache entry ${key}`
      : 'cache entry';
  }

  giveBack(): void {
    this.entry.entries.unpin(this.entry);
  }

  protected abandon(): void {
    this.giveBack();
  }
}

/** A handle of an entry's value, which pins the entry. */
export function pin<K, V extends object>(
  device: DeviceState,
  entry: Entry<K, V>,
  stack: string,
): SharedHandle<V> {
  const control = new Pin(device, entry);
  entry.entries.pin(entry);
  return newOwner(
    SharedHandle<V>,
    { control, token: control.start(stack), target: entry.value },
    stack,
  );
}
