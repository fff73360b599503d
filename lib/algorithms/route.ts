// As in Thrust, a copy is dispatched on the systems of its two sides.

import { Region } from '../commands/region.js';
import { fail } from '../core/errors.js';
import { bytesOf, type HostData } from '../core/host-data.js';
import { deviceSystem, deviceToHost, hostSystem, hostToDevice } from '../core/systems.js';
import {
  systemBetween,
  type CrossSystem,
  type DeviceSystem,
  type HostSystem,
  type System,
} from '../core/systems.js';
import type { DeviceState } from '../device/device-state.js';
import { ExecutionPolicy, executorOf, type Policy } from '../queue/policy.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { texelOperationsOf } from '../pointers/texel-operand.js';
import type { TexelView } from '../textures/texel-view.js';
import { download } from '../transfer/download.js';
import { checkRoom, copyRegion, uploadRegion } from '../transfer/operations.js';
import { checkCanWrite, dataAs, fallbackType, isOtherIterable, lengthOf } from './operands.js';
import { operandOf, store, type HostOperand, type Operand } from './operands.js';

type MaybePolicy = Policy | undefined;

/** A copy to host data gives a promise, and every other gives nothing. */
type Outcome = Promise<void> | void;

/** What has a system: a pointer, texels, host data, a policy, or the device's or the host's system itself. */
export type SystemOperand =
  ReadonlyDevicePtr | TexelView | HostData | Iterable<unknown> | ExecutionPolicy | System;

/**
 * Where a copy between the two would run: `deviceSystem`, `hostSystem`, or a `CrossSystem` from one
 * to the other. Staging counts as the host. The result's `name` tells the three apart.
 *
 * @throws `usage` for an argument that is no operand, system or policy.
 */
export function selectSystem(
  source: SystemOperand,
  destination: SystemOperand,
): DeviceSystem | HostSystem | CrossSystem {
  const [from, to] = [
    systemOfAny('the source', source),
    systemOfAny('the destination', destination),
  ];
  return systemBetween(from, to) as DeviceSystem | HostSystem | CrossSystem;
}

function systemOfAny(name: string, value: unknown): System {
  if (value === deviceSystem || value === hostSystem) return value as System;
  if (texelOperationsOf(value)) return deviceSystem;
  if (value instanceof ExecutionPolicy) return value.system;
  return isOtherIterable(value) ? hostSystem : systemOf(operandOf(name, value));
}

function systemOfCopy(source: Operand, destination: Operand): System {
  return systemBetween(systemOf(source), systemOf(destination));
}

function systemOf(operand: Operand): System {
  return operand instanceof Region ? operand.system : hostSystem;
}

/** @internal Copies or converts, by the route of the system that `selectSystem` gives. */
export function route(
  source: Operand,
  destination: Operand,
  policy: MaybePolicy,
  converting: boolean,
): Outcome {
  switch (systemOfCopy(source, destination)) {
    case deviceSystem:
      return copyRegion(source as Region, destination as Region, policy);
    case hostToDevice:
      return fromHost(source, destination as Region, policy, converting);
    case deviceToHost:
      return toHost(source as Region, destination, policy);
    default:
      return withinHost(source, destination, policy, converting);
  }
}

/** The GPU reads staging where it is. Other host data has to be uploaded. */
function fromHost(
  source: Operand,
  destination: Region,
  policy: MaybePolicy,
  converting: boolean,
): void {
  if (source instanceof Region) return copyRegion(source, destination, policy);
  const { type, label } = destination;
  if (source.type === type) return uploadRegion(source.data, destination, policy);
  // Converting takes time and memory, which a source that will be refused must not cost.
  checkRoom(Math.floor(lengthOf(source, source.type ?? type)), destination.length, label);
  checkCanWrite(destination, policy);
  uploadRegion(dataAs(source, type, label, converting), destination, policy);
}

/** The GPU writes staging where it is. Other host data has to be downloaded. */
function toHost(source: Region, destination: Operand, policy: MaybePolicy): Outcome {
  if (destination instanceof Region) return copyRegion(source, destination, policy);
  const { type, length, byteLength } = source;
  checkCanDownload(destination, source.device, policy);
  checkRoom(length, Math.floor(lengthOf(destination, destination.type ?? type)), 'host data');
  if (destination.data && (destination.type ?? type) === type) {
    return download(source, bytesOf(destination.data), () => undefined);
  }
  const bytes = new Uint8Array(byteLength);
  return download(source, bytes, () => store(bytes, type, destination));
}

/** Staging is written and read in the timeline's order, so only two host arrays need no device. */
function withinHost(
  source: Operand,
  destination: Operand,
  policy: MaybePolicy,
  converting: boolean,
): Outcome {
  if (destination instanceof Region) return fromHost(source, destination, policy, converting);
  if (source instanceof Region) return toHost(source, destination, policy);
  checkCanWrite(destination, policy);
  const type = destination.type ?? source.type ?? fallbackType(source, destination);
  const length = Math.floor(lengthOf(source, source.type ?? type));
  checkRoom(length, Math.floor(lengthOf(destination, type)), 'host data');
  store(bytesOf(dataAs(source, type, 'host data', converting)), type, destination);
  return Promise.resolve();
}

/** @internal */
export function checkCanDownload(
  destination: HostOperand,
  device: DeviceState,
  policy: MaybePolicy,
): void {
  checkCanWrite(destination, policy);
  if (executorOf(policy, device).scope) {
    fail('usage', 'A recordInto policy cannot read to the host. Copy to download staging instead.');
  }
}
