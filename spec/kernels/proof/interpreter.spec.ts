// A proof is worth only as much as its interpreter notices, so this hands it plans with faults.

import { WORD } from '../../../lib/core/alignment.js';
import { Layout } from '../../../lib/core/layout.js';
import { THRESHOLDS } from '../../../lib/core/thresholds.js';
import { planCopy, type Dispatch } from '../../../lib/kernels/plan.js';
import { check } from './prove.js';

const limits = { windowSize: 2 ** 27, workgroupSize: 256, maxWorkgroups: 65_535 };
const source = 'otherBuffer';
const length = THRESHOLDS.longCopy + 1;
const copy = { from: new Layout(1, 0, length), to: new Layout(1, 0, length), conversion: null };
const [body, tail] = planCopy(copy, {
  limits,
  source,
  hasWholeVectors: false,
  isReady: () => false,
});
const [SOURCE_START, DESTINATION_START, COUNT] = [0, 4, 10];

const raised = (dispatch: Dispatch, parameter: number): Dispatch => ({
  ...dispatch,
  parameters: dispatch.parameters.map((word, at) => (at === parameter ? word + 1 : word)),
});

test.each<[string, Dispatch[], RegExp]>([
  ['a missing dispatch', [body], /never written/],
  ['a repeated dispatch', [body, tail, tail], /written twice/],
  ['a grid that is too small', [{ ...body, workgroups: [1, 1] }, tail], /never written/],
  ['a grid past the limit', [{ ...body, workgroups: [65_536, 1] }, tail], /a grid of/],
  ['a wrong source', [body, raised(tail, SOURCE_START)], /comes from/],
  ['a store beside the destination', [body, raised(tail, DESTINATION_START)], /outside/],
  ['a load past the binding', [{ ...raised(body, COUNT), workgroups: [999, 1] }], /loads up to/],
  ['a wrong window', [body, { ...tail, destinationWindow: 1 }], /stores up to/],
  ['a wrong binding', [body, { ...tail, binding: 'sameWindow' }], /bound as/],
])('the interpreter notices %s', (_, plan, message) => {
  check([body, tail], copy, { limits, source }, WORD);
  expect(() => check(plan, copy, { limits, source }, WORD)).toThrow(message);
});
