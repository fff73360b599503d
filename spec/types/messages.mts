// Each call is wrong. types.spec.ts reads what the compiler says of it.
import { copy, type DevicePtr } from 'gpu-ptr';

declare const bytes: DevicePtr<Uint8Array>, floats: DevicePtr<Float32Array>;

copy(bytes, floats);
copy(new Uint8Array(1), floats);
copy(bytes, new Float32Array(1));
