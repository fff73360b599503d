// The sentences of reports that name an option or a function. The command has its own in their place.

export const ADVICE = {
  ignoreLeak:
    'If one is meant to live on, pass it to ignoreLeak(), or name it in the `ignore` option.',
  ignoreFinding: 'If one is meant, name it in the `ignore` option.',
  ignoreUnseen: 'Make those inside the check, or name the resource in the `ignore` option.',
  runLonger: 'To go on for longer, raise `runs`.',
  launch: 'Launch Chromium with launchOptions() from gpu-ptr/playwright.',
  workers: 'watchPage cannot see into a worker: call the checks of gpu-ptr/testing there.',
};
