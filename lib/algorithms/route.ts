// As in Thrust, a copy is dispatched on the systems of its two sides.

import { Region } from '../commands/region.js';
import { fail } from '../core/errors.js';
import { bytesOf, type HostData } from '../core/host-data.js';
import { deviceSystem, deviceToHost, hostSystem, hostToDevice } from '../core/systems.js';
import { systemBetween, type CrossSystem, type System } from '../core/systems.js';
import { targetOf, type ExecutionPolicy } from '../execution/policy.js';
import { Timeline } from '../execution/timeline.js';
import type { DevicePtr } from '../pointers/device-ptr.js';
import { download } from '../transfer/download.js';
import { checkConvertible, checkRoom, copyRegion, uploadRegion } from '../transfer/operations.js';
import { dataAs, fallbackType, lengthOf, operandOf, store } from './operands.js';
import type { HostOperand, Operand } from './operands.js';

type Policy = ExecutionPolicy | undefined;

/** A copy to host data gives a promise, and every other gives nothing. */
type Outcome = Promise<void> | void;

/**
 * Where a copy between the two would run: `deviceSystem`, `hostSystem`, or a `CrossSystem` from one
 * to the other. Staging counts as the host.
 */
export function selectSystem(
  source: DevicePtr | HostData,
  destination: DevicePtr | HostData,
): System | CrossSystem {
  return systemOfCopy(operandOf('the source', source), operandOf('the destination', destination));
}

function systemOfCopy(source: Operand, destination: Operand): System {
  return systemBetween(systemOf(source), systemOf(destination));
}

function systemOf(operand: Operand): System {
  return operand instanceof Region ? operand.system : hostSystem;
}

/** @internal Copies or converts, by the route of the system that `selectSystem` gives. */
export function route(source: Operand, destination: Operand, policy: Policy): Outcome {
  switch (systemOfCopy(source, destination)) {
    case deviceSystem:
      return copyRegion(source as Region, destination as Region, policy);
    case hostToDevice:
      return fromHost(source, destination as Region, policy);
    case deviceToHost:
      return toHost(source as Region, destination, policy);
    default:
      return withinHost(source, destination, policy);
  }
}

/** The GPU reads staging where it is. Other host data has to be uploaded. */
function fromHost(source: Operand, destination: Region, policy: Policy): void {
  if (source instanceof Region) return copyRegion(source, destination, policy);
  checkConvertible(source, destination);
  uploadRegion(dataAs(source, destination.type, destination.label), destination, policy);
}

/** The GPU writes staging where it is. Other host data has to be downloaded. */
function toHost(source: Region, destination: Operand, policy: Policy): Outcome {
  if (destination instanceof Region) return copyRegion(source, destination, policy);
  const { type, length, layout } = source;
  checkHostDestination(source, destination);
  const target = targetOf(policy, source.device);
  if (target && !(target instanceof Timeline)) {
    fail('usage', 'A recordInto policy cannot read to the host. Copy to download staging instead.');
  }
  checkRoom(length, Math.floor(lengthOf(destination, destination.type ?? type)), 'host data');
  if (destination.data && (destination.type ?? type) === type) {
    return download(source, bytesOf(destination.data), () => undefined);
  }
  const bytes = new Uint8Array(layout.byteLength);
  return download(source, bytes, () => store(bytes, type, destination));
}

/** Staging is written and read in the timeline's order, so only two host arrays need no device. */
function withinHost(source: Operand, destination: Operand, policy: Policy): Outcome {
  if (destination instanceof Region) return fromHost(source, destination, policy);
  if (source instanceof Region) return toHost(source, destination, policy);
  checkHostDestination(source, destination);
  targetOf(policy, null);
  const type = destination.type ?? source.type ?? fallbackType(source, destination);
  const bytes = bytesOf(dataAs(source, type));
  checkRoom(bytes.length / type.size, Math.floor(lengthOf(destination, type)), 'host data');
  store(bytes, type, destination);
  return Promise.resolve();
}

function checkHostDestination(source: Operand, destination: HostOperand): void {
  checkConvertible(source, destination);
  if (destination.values && Object.isFrozen(destination.values)) {
    fail('usage', 'The destination array is frozen. Pass one that can be written.');
  }
}
