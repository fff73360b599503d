import { hangs } from '../../lib/cli/watchdog.js';

/** A page that gives these answers in turn, and then closes. */
const pageOf = (...answers: (() => Promise<unknown>)[]): any => ({
  evaluate: () => answers.shift()(),
  isClosed: () => answers.length === 0,
});
const answer = async () => false;

test('a page hangs if it leaves a call unanswered, and not if it navigates or closes', async () => {
  expect(
    await hangs(
      pageOf(answer, () => new Promise(() => {})),
      20,
    ),
  ).toBe(true);
  expect(
    await hangs(
      pageOf(() => Promise.reject(new Error('Navigated')), answer),
      20,
    ),
  ).toBe(false);
});
