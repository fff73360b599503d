import type { HostData } from '../core/host-data.js';
import { CrossSystem, hostSystem, type System } from '../core/systems.js';
import { DevicePtr } from '../pointers/device-ptr.js';
import { operandOf } from './operands.js';

/**
 * Where a copy between the two would run: `deviceSystem`, `hostSystem`, or a `CrossSystem` from one
 * to the other. Staging counts as the host.
 */
export function selectSystem(
  source: DevicePtr | HostData,
  destination: DevicePtr | HostData,
): System | CrossSystem {
  const from = systemOf('the source', source);
  return from === systemOf('the destination', destination) ? from : CrossSystem.leaving(from);
}

function systemOf(name: string, value: unknown): System {
  if (value instanceof DevicePtr) return value.system;
  operandOf(name, value);
  return hostSystem;
}
