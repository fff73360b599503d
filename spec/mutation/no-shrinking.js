// One counterexample kills a mutant. Shrinking it would take so long that it counted as a timeout.
require('fast-check').configureGlobal({ endOnFailure: true });
