import type { UserCommand } from '../commands/command.js';
import type { PassEncoder } from '../commands/pass-encoder.js';
import type { Region } from '../commands/region.js';
import { named } from '../core/errors.js';
import type { UserGroup } from './user-groups.js';

/** The options of a dispatch that few have, checked and captured. */
export interface Extras {
  readonly immediates: ArrayBuffer | null;
  /** For each group that has some. */
  readonly dynamicOffsets: readonly (Uint32Array | undefined)[];
  readonly timestampWrites: GPUComputePassTimestampWrites | null;
}

const MAX_SPARE = 4096;
const spare: DispatchCommand[] = [];

/** A dispatch of a user's pipeline. These are used again, so that a dispatch makes no garbage. */
export class DispatchCommand implements UserCommand {
  readonly outsidePass = false;
  pipeline: GPUComputePipeline | null = null;
  label = '';
  /** The first `groupCount` count. A group that was left out is null. */
  readonly groups: (UserGroup | null)[] = [];
  groupCount = 0;
  x = 0;
  y = 0;
  z = 0;
  /** Where the counts of workgroups are, if they are on the device. */
  indirect: Region | null = null;
  extras: Extras | null = null;

  static take(): DispatchCommand {
    return spare.pop() ?? new DispatchCommand();
  }

  get name(): string {
    return named(this.label || this.pipeline!.label);
  }

  encode(pass: PassEncoder): void {
    const { groups, groupCount, extras, indirect } = this;
    // Immediates that this dispatch does not overwrite would be read as its own.
    if (pass.immediateBytes > (extras?.immediates?.byteLength ?? 0)) pass.endPass();
    if (extras?.timestampWrites)
      pass.beginPass({ label: this.label, timestampWrites: extras.timestampWrites });
    const compute = pass.compute(this.pipeline!);
    // A group that was left out must not be filled in by an earlier dispatch's.
    for (let index = 0; index < Math.max(groupCount, pass.groupCount); index++) {
      const group = index < groupCount ? (groups[index]?.raw ?? null) : null;
      const offsets = extras?.dynamicOffsets[index];
      if (group && offsets) pass.bindAt(index, group, offsets);
      else pass.bind(index, group);
    }
    if (extras?.immediates) pass.setImmediates(extras.immediates);
    if (indirect)
      compute.dispatchWorkgroupsIndirect(indirect.buffer.raw, indirect.layout.byteOffset);
    else pass.dispatch(this.x, this.y, this.z);
    if (extras?.timestampWrites) pass.endPass();
  }

  recycle(): void {
    while (this.groupCount > 0) this.groups[--this.groupCount] = null;
    this.pipeline = this.indirect = this.extras = null;
    if (spare.length < MAX_SPARE) spare.push(this);
  }
}
