import { Region } from '../core/region.js';
import { fail } from '../core/errors.js';
import { checkPolicy, type ExecutionPolicy } from '../execution/policy.js';
import { download } from '../transfer/download.js';
import { checkConvertible, checkRoom, moveRegion, uploadRegion } from '../transfer/operations.js';
import { bytesAs, fallbackType, lengthOf, store } from './operands.js';
import type { HostOperand, Operand } from './operands.js';

/** Takes the route that joins the two sides. A host destination gives a promise. */
export function route(
  source: Operand,
  destination: Operand,
  policy: ExecutionPolicy | undefined,
): Promise<void> | undefined {
  if (source instanceof Region && destination instanceof Region) {
    return void moveRegion(source, destination, policy);
  }
  checkConvertible(source, destination);
  if ('values' in destination && Object.isFrozen(destination.values)) {
    fail('usage', 'The destination array is frozen. Pass one that can be written.');
  }
  if (source instanceof Region) return toHost(source, destination as HostOperand, policy);
  if (!(destination instanceof Region)) return withinHost(source, destination, policy);
  return void uploadRegion(
    bytesAs(source, destination.type, destination.label),
    destination,
    policy,
  );
}

function toHost(
  source: Region,
  destination: HostOperand,
  policy: ExecutionPolicy | undefined,
): Promise<void> {
  const { type, length, layout } = source;
  checkPolicy(policy, source.device);
  if (policy && !policy.onTimeline) {
    fail('usage', 'A recordInto policy cannot read to the host. Copy to download staging instead.');
  }
  checkRoom(length, Math.floor(lengthOf(destination, destination.type ?? type)), 'host data');
  if ('bytes' in destination && (destination.type ?? type) === type) {
    return download(source, destination.bytes, () => undefined);
  }
  const bytes = new Uint8Array(layout.byteLength);
  return download(source, bytes, () => store(bytes, type, destination));
}

function withinHost(
  source: HostOperand,
  destination: HostOperand,
  policy: ExecutionPolicy | undefined,
): Promise<void> {
  checkPolicy(policy, null);
  const type = destination.type ?? source.type ?? fallbackType(source, destination);
  const bytes = bytesAs(source, type);
  checkRoom(bytes.length / type.size, Math.floor(lengthOf(destination, type)), 'host data');
  store(bytes, type, destination);
  return Promise.resolve();
}
