// Shares buffers with TypeGPU, in both directions.
import { fill, makeUnique, UniqueDevicePtr } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import tgpu from 'typegpu';
import { arrayOf, f32 } from 'typegpu/data';

using device = await openDevice();
const root = tgpu.initFromDevice({ device });

// Adopt. The default deleter would destroy the raw buffer behind TypeGPU's back: its wrapper would
// still say `destroyed: false`, and its next use would void a submit.
const theirs = root.createBuffer(arrayOf(f32, 4), [1, 2, 3, 4]).$usage('storage');
{
  const deleter = () => theirs.destroy();
  using owner = UniqueDevicePtr.adopt(device, root.unwrap(theirs), Float32Array, { deleter });
  fill(owner.add(2), 9);
  console.log('TypeGPU reads', (await theirs.read()).join());
}
console.log('TypeGPU knows that it is destroyed:', theirs.destroyed);

// Lend. TypeGPU takes a buffer and ignores any offset, so lend only a whole owner from the device:
// never a view, nor an arena's memory.
using mine = makeUnique(device, Float32Array.of(5, 6));
const lent = root.createBuffer(arrayOf(f32, 2), mine.buffer);
console.log('TypeGPU reads', (await lent.read()).join());
lent.destroy(); // It leaves a buffer that it did not make alone.
console.log('The owner still reads', (await mine.read()).join());
