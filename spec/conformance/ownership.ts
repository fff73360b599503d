import { Batch, copy, fill, makeShared, makeUnique, type UniqueDevicePtr } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { same } from './same.js';

/** What depends on how the engine or the compiler runs `using`. */
export async function checkOwnership(device: GPUDevice) {
  const deleted: string[] = [];
  const deleter = (buffer: GPUBuffer) => [deleted.push(buffer.label), buffer.destroy()];
  const owned = (label: string) => makeUnique(device, Uint8Array.of(1, 2, 3), { label, deleter });

  try {
    using a = owned('a');
    await using b = owned('b');
    using c = owned('c').share();
    using clone = c.clone();
    throw new Error('body');
  } catch (error) {
    same([error.message, deleted.splice(0)], ['body', ['c', 'b', 'a']]);
  }

  using staging = makeShared(device, Uint8Array, 3, { staging: 'download' });
  {
    using batch = new Batch(device);
    {
      using source = owned('source');
      fill(source.add(2), 9, batch);
      copy(source, staging, batch);
    }
    same(deleted, []);
  }
  {
    using mapping = await staging.mapAsync();
    same([[...mapping.array], deleted], [[1, 2, 9], ['source']]);
  }
  same([...(await staging.add(1).read())], [2, 9]);

  let forgotten: UniqueDevicePtr<Uint8Array>;
  const report = await checkLeaks(() => (forgotten = owned('forgotten')), { device }).catch(
    (e) => e,
  );
  forgotten.dispose();
  same([report.code, report.leaks.map(({ label }) => label)], ['leak', ['forgotten']]);
}
